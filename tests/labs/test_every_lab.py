"""What every lab must do, whatever its topic."""

import subprocess
import sys
from urllib.parse import parse_qsl

import holoviews as hv
import pytest

from tests.labs.corners import extremes, using
from workbench import InputError, labs
from workbench.labs import Result, links
from workbench.labs.setting_types import Choice, Number
from workbench.views.export import files as export
from workbench.views.panels import view_of
from workbench.views.render import live_chart

LABS = [labs.find(name) for name in labs.available()]
PRESETS = [pytest.param(lab, key, id=f"{lab.key}-{key}") for lab in LABS for key in lab.presets]


def each_setting(kind):
    return [
        pytest.param(lab, name, id=f"{lab.key}-{name}")
        for lab in LABS
        for name, setting in lab.settings().items()
        if isinstance(setting, kind)
    ]


def first_answer_or_refusal(lab):
    try:
        summary = next(lab.summaries())
    except InputError as error:
        return str(error)
    assert "nan" not in summary.answer.lower().split()
    assert not any(value.kind and value.value != value.value for value in summary.values.values())
    return summary.answer


@pytest.mark.parametrize(("lab", "preset"), PRESETS)
def test_a_preset_survives_its_link_and_its_python(lab, preset, capsys):
    configured = lab.configure({}, preset=preset)
    query = dict(parse_qsl(links.to_query(configured), keep_blank_values=True))
    linked, rejected = links.from_query(lab, query)
    assert (linked.in_use(), rejected) == (configured.in_use(), {})
    result, script = Result.of(configured), {}
    exec(links.to_python(configured), script)
    assert script["result"].to_json() == result.to_json()
    assert result.answer in capsys.readouterr().out
    assert result.kinds


@pytest.mark.parametrize("lab", LABS, ids=lambda lab: lab.key)
def test_the_default_page_draws_and_exports(lab):
    assert lab.configure({}, preset=next(iter(lab.presets))).in_use() == lab().in_use()
    result, view = Result.of(lab()), view_of(lab)
    names = [name for name in view.parts if name in result.tables]
    tables = {name: result.table(name) for name in names if not lab.parts()[name].on_request}
    drawn = [chart.of(result.lab, tables) for chart in view.charts.values()]
    drawn = [chart for chart in drawn if chart is not None]
    for chart in drawn:
        figure = hv.render(live_chart.framed(chart, chart, 300), backend="bokeh")
        assert figure.renderers
    assert export.report(result, tables).count("<img") == len(drawn) > 0


@pytest.mark.parametrize(("lab", "name"), each_setting(Number))
def test_extreme_numbers_give_an_answer_or_a_reason(lab, name):
    for value in extremes(lab.settings()[name]):
        assert first_answer_or_refusal(using(lab, name).replace(**{name: value}))
    for text in "nan", "1e999", "-1e999", "9" * 5000, "<b>":
        assert name in links.from_query(lab, {name: text})[1][name]


@pytest.mark.parametrize(("lab", "name"), each_setting(Choice))
def test_every_choice_gives_an_answer_or_a_reason(lab, name):
    base = using(lab, name)
    for option in lab.settings()[name].options:
        assert first_answer_or_refusal(base.replace(**{name: option}))


def test_scripts_and_workers_load_no_user_interface():
    script = (
        "import sys, workbench.labs as labs; [labs.find(name) for name in labs.available()]; "
        "print(*{'panel', 'holoviews', 'bokeh', 'ipywidgets', 'matplotlib'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
