"""Write docs/claims.md: `python -m benchmarks.claims`."""

import importlib
from dataclasses import astuple
from itertools import groupby
from pathlib import Path

TOPICS = ("spr", "sprt", "pufferfish", "ndis", "training")
PAGE = Path(__file__).parents[2] / "docs" / "claims.md"
OPENING = """# Published claims beside ours

`python -m benchmarks.claims` computes the "Here" column and writes this page. We know most of
these papers through summaries and their authors' code, not their full text, so a difference may
lie in our reading. Each topic's page gives its sources.

| Source | Claim | Published | Here | Verdict |
|---|---|---|---|---|
"""


def main() -> None:
    claims = [
        claim
        for topic in TOPICS
        for claim in importlib.import_module(f"benchmarks.claims.{topic}").claims()
    ]
    lines = []
    for _, same_source in groupby(claims, key=lambda claim: claim.source):
        for index, claim in enumerate(same_source):
            source, *cells = (cell.replace("|", r"\|") for cell in astuple(claim))
            cells[-1] = cells[-1][0].upper() + cells[-1][1:]
            lines.append(f"| {'' if index else source} | {' | '.join(cells)} |\n")
    PAGE.write_text(OPENING + "".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
