"""Published claims beside what the workbench computes. Each topic's module has `claims()`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    """One row of docs/claims.md. `reproduced` is computed each time, and holds no timing."""

    source: str
    claim: str
    published: str
    reproduced: str
    verdict: str
