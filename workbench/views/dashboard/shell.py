"""What every dashboard page shares: the header, the menu and the cards."""

from collections.abc import Callable, Sequence
from typing import Any

import panel as pn
import panel_material_ui as pmui

from workbench.views import style
from workbench.views.dashboard import patches
from workbench.views.dashboard.components import Html, Window
from workbench.views.dashboard.site import Site, query_arguments

NAME = "DP Workbench"
FIELD = {"sizing_mode": "stretch_width", "margin": (7, 0), "size": "small"}
_DARK_HEADER = {"backgroundColor": "#12344D", "color": "white"}
_THEME: dict[str, dict[str, Any]] = {
    "light": {"palette": {"primary": {"main": "#17639A"}}},
    "dark": {
        "palette": {"primary": {"main": style.SKY}},
        "components": {"MuiAppBar": {"styleOverrides": {"root": _DARK_HEADER}}},
    },
}
_CARD = {
    "border": "1px solid #8885",
    "border-radius": "6px",
    "padding": "12px",
    "min-width": "0",
    "height": "auto",
    "align-self": "stretch",
}
# Under panel-material-ui 0.14, a column is otherwise squeezed into the window's height.
_ANY_HEIGHT = {"max-height": "none"}
_GRID = {
    **_ANY_HEIGHT,
    "display": "grid",
    "grid-template-columns": "repeat(auto-fill, minmax(min(100%, max(420px, 40%)), 1fr))",
    "gap": "12px",
}
_TYPE = {"typography": {"button": {"textTransform": "none"}}}


def html(text: str = "", **options: Any) -> Any:
    """Return a pane for HTML from `markup`."""
    return Html(object=text, **{"sizing_mode": "stretch_width", "margin": 0, **options})


def column(*contents: Any, **options: Any) -> Any:
    """Return a full-width stack. Material's own costs a React root, which is slow to load."""
    return pn.Column(*contents, **{"sizing_mode": "stretch_width", "margin": 0, **options})


def fold(title: str, content: Any, on_toggle: Callable[[], None] = lambda: None) -> Any:
    """Hide `content` behind a button. Material's own Details cannot be opened by keyboard."""
    content.visible = False
    button = pmui.Button(label=title, icon="chevron_right", variant="text", margin=(4, 0))

    def toggle(_: Any) -> None:
        content.visible = not content.visible
        button.icon = "expand_more" if content.visible else "chevron_right"
        on_toggle()

    button.on_click(toggle)
    return column(button, content)


def card(*contents: Any, wide: bool = True, **options: Any) -> Any:
    """Return a card that fills a row or, on a large screen, half of one."""
    return column(
        *contents, styles={**_CARD, "grid-column": "1 / -1" if wide else "auto"}, **options
    )


def page(site: Site, title: str, cards: Sequence[Any], sidebar: Sequence[Any] = ()) -> Any:
    """Return a page of cards. On a phone the sidebar starts closed, behind a button."""
    entries = {"overview": "Overview", **site.titles}
    if site.sweeps:
        entries["sweeps"] = "Sweeps"
    menu = pmui.MenuButton(
        label="Labs",
        items=[
            {"label": text, "href": site.href(name), "target": "_self"}
            for name, text in entries.items()
        ],
        variant="text",
        sx={"color": "inherit"},
        margin=0,
    )
    opener = pmui.Button(label="Settings", icon="tune", visible=False, margin=(0, 0, 8, 0))
    window = Window(width=0, height=0, margin=0)
    grid = column(*cards, styles=_GRID)
    built = pmui.Page(
        title=title,
        meta_title=f"{title} · {NAME}" if title != NAME else NAME,
        site_url=site.href("overview"),
        header=[pn.layout.HSpacer(), menu],
        main=[column(opener, grid, window, margin=(12, 8), styles=_ANY_HEIGHT)],
        sidebar=[column(*sidebar, margin=(8, 14), styles=_ANY_HEIGHT)] if sidebar else [],
        sidebar_width=330,
        theme_config={mode: {**colours, **_TYPE} for mode, colours in _THEME.items()},
        dark_theme=query_arguments().get("theme") == "dark",
        busy_indicator=None,
    )
    patches.ignore_other_visitors(built)

    def fit_to_phone(_: Any) -> None:
        built.sidebar_open, opener.visible = False, bool(sidebar)

    window.param.watch(fit_to_phone, "narrow")
    opener.on_click(lambda _: built.param.update(sidebar_open=True))
    return built
