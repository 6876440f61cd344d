"""Labs as a user would write them, and a way to install them as plug-ins."""

import textwrap

BARE = """
import pandas as pd

from workbench import Kind
from workbench.labs import Lab, Summary, Value, part, settings

print("Loading")


class Mine(Lab):
    key, title, question = "mine", "My <b>lab</b>", "How private is one Laplace count?"
    scale = settings.number(1, bounds=(0.1, 100), slider=(1, 10), label="Scale", help="Of noise.")

    def summary(self):
        spent = Value("ε", 1 / self.scale, Kind.EXACT, "up")
        return Summary(f"ε is {spent.text}.", {"epsilon": spent})

    @part("Repeated counts", reads=["scale"])
    def repeats(self):
        return pd.DataFrame({"counts": [1, 2], "epsilon": [1 / self.scale, 2 / self.scale]})
"""
PAGE = """
import holoviews as hv

from workbench.views.panels import Chart

PANELS = [
    Chart(name="line", title="A line", caption="", parts=("repeats",), draw=lambda t: hv.Curve(t))
]
"""


def write(folder, text=BARE, name="my_lab.py"):
    (folder / name).write_text(textwrap.dedent(text), encoding="utf-8")
    return folder / name


def install(folder, entries, **modules):
    """Lay out a package in a folder as pip would, with these entry points and modules."""
    (info := folder / "own_labs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: own-labs\nVersion: 1\n")
    lines = "".join(f"{name} = {target}\n" for name, target in entries.items())
    (info / "entry_points.txt").write_text(f"[workbench.labs]\n{lines}")
    for name, text in modules.items():
        write(folder, text, f"{name}.py")
