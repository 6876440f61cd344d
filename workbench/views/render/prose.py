"""Our own Markdown, with $$formulas$$, as HTML that needs no script and no font."""

import re
from functools import cache
from html import escape

import numpy as np
from markdown_it import MarkdownIt
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path
from matplotlib.textpath import TextPath

_COMMANDS = {
    Path.MOVETO: "M",
    Path.LINETO: "L",
    Path.CURVE3: "Q",
    Path.CURVE4: "C",
    Path.CLOSEPOLY: "Z",
}
_SPELLINGS = {
    r"\frac": r"\dfrac",
    r"\tfrac": r"\frac",
    r"\le": r"\leq",
    r"\ge": r"\geq",
    r"\big": "",
    r"\lVert": r"\Vert",
    r"\rVert": r"\Vert",
    r"\lvert": r"\vert",
    r"\rvert": r"\vert",
}


@cache
def to_html(text: str) -> str:
    """Return the text as HTML. It is not escaped, so it must never be a user's."""
    pieces = (
        _formula(" ".join(piece.split())) if index % 2 else MarkdownIt().render(piece)
        for index, piece in enumerate(text.split("$$"))
    )
    return f'<div class="wb-prose">{"".join(pieces)}</div>'


def _formula(tex: str) -> str:
    """Draw the outline of a formula in the part of TeX that Matplotlib knows."""
    known = re.sub(r"\\[a-zA-Z]+", lambda command: _SPELLINGS.get(command[0], command[0]), tex)
    outline = TextPath((0, 0), f"${known}$", size=18, prop=FontProperties(math_fontfamily="cm"))
    steps = "".join(
        _COMMANDS[code] + ("" if code == Path.CLOSEPOLY else " ".join(f"{at:.1f}" for at in points))
        for points, code in outline.iter_segments(simplify=False)
    )
    corners = np.asarray(outline.vertices)
    (left, bottom), (right, top) = corners.min(axis=0) - 1, corners.max(axis=0) + 1
    return (
        f'<svg role="img" aria-label="{escape(tex)}" width="{right - left:.0f}" '
        f'viewBox="{left:.1f} {-top:.1f} {right - left:.1f} {top - bottom:.1f}">'
        f'<path transform="scale(1 -1)" fill="currentColor" d="{steps}"/></svg>'
    )
