"""The first page: which lab answers which question."""

from typing import Any

import panel_material_ui as pmui

from workbench.views.dashboard import shell
from workbench.views.dashboard.site import Site
from workbench.views.render import markup

_INTRODUCTION = (
    "Each lab shows a published method, the tightest one we can compute, and an independent check "
    "of the privacy claimed. Every privacy value is marked as exact, a bound or an estimate."
)
_SWEEPS = "How does any of these answers change over a grid of settings?"


def page(site: Site) -> Any:
    """Return the overview for one visitor."""
    entries = [(key, title, site.labs[key].question) for key, title in site.titles.items()]
    if site.sweeps:
        entries.append(("sweeps", "Sweeps", _SWEEPS))
    opening = markup.tag("p", "answer", "How little noise is enough, and how do you know?")
    cards = [shell.card(shell.html(opening + markup.tag("p", "question", _INTRODUCTION)))]
    for name, title, question in entries:
        link = pmui.Button(
            label=title,
            href=site.href(name),
            target="_self",
            variant="outlined",
            end_icon="arrow_forward",
            margin=(10, 0, 0, 0),
        )
        cards.append(
            shell.card(shell.html(markup.tag("p", "question", question)), link, wide=False)
        )
    return shell.page(site, shell.NAME, cards)
