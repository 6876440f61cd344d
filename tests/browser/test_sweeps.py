import io
import re

import pandas as pd
from pandas.testing import assert_frame_equal
from playwright.sync_api import expect

from workbench import sweep
from workbench.sweep import cluster


def drawn(column="colour"):
    """Return JavaScript that counts the curves' dots or, by "across", the heat map's cells."""
    return f"""Math.max(0, ...[...Bokeh.documents[0].all_models]
        .filter(model => model.type === "ColumnDataSource" && "{column}" in model.data)
        .map(source => source.data.{column}.length))"""


def choose(page, menu, label):
    page.locator(menu).get_by_role("combobox").click()
    page.get_by_role("listbox").get_by_text(label, exact=True).click()


def fill(page, axis, label, text):
    box = page.locator(axis).get_by_role("textbox", name=label)
    box.fill(text)
    box.blur()


def test_a_grid_is_built_run_and_downloaded(server, visit, tmp_path):
    visitor = visit()
    page = visitor.page
    page.goto(f"{server.url}/sweeps")
    fill(page, ".axis-1", "Points", "5000")
    expect(page.locator(".sweep-advice")).to_contain_text("from 2 to 2,500, got 5000")
    expect(page.get_by_role("button", name="Run sweep")).to_be_disabled()
    fill(page, ".axis-1", "Points", "4")
    choose(page, ".axis-2 .axis-setting", "Maximise")
    expect(visitor.control("divergence").get_by_role("combobox")).to_be_hidden()
    page.get_by_role("button", name="Run 12 points").click()
    expect(page.locator(".sweep-status .wb-answer")).to_have_text("Finished 12 points.")
    page.wait_for_function(f"{drawn()} === 12")
    expect(page.locator(".sweep-caption")).to_contain_text("Kind of value: upper bound")
    choose(page, ".show-as", "Heat map")
    page.wait_for_function(f"{drawn('across')} === 12")

    table = pd.read_parquet(io.BytesIO(visitor.download("Parquet")[1]))
    spreadsheet = pd.read_csv(io.BytesIO(visitor.download("CSV")[1]))
    assert spreadsheet["respondents"].tolist() == table["respondents"].tolist()
    name, spec = visitor.download("Spec")
    (tmp_path / name).write_bytes(spec)
    assert_frame_equal(sweep.run(**sweep.read_spec(tmp_path / name), workers=1), table)
    cluster.close_idle()


def test_curves_fill_as_points_arrive_and_cancelling_keeps_them(server, visit):
    page, other = visit().page, visit().page
    page.goto(f"{server.url}/sweeps?lab=sprt")
    other.goto(f"{server.url}/sweeps")
    fill(page, ".axis-1", "Points", "2500")
    page.get_by_role("button", name="Run 2,500 points").click()
    status = page.locator(".sweep-status .wb-answer")
    expect(status).to_contain_text(re.compile(r"of 2,500 points, .*\d (s|min) left"))
    first = page.wait_for_function(drawn()).json_value()
    page.wait_for_function(f"{drawn()} > {first}")

    other.get_by_role("button", name="Run 20 points").click()
    expect(other.locator(".sweep-status .wb-answer")).to_have_text("Finished 20 points.")
    expect(other.locator(".sweep-table")).to_contain_text("Respondents")

    page.get_by_role("button", name="Cancel").click()
    expect(status).to_contain_text("because you cancelled it")
    kept = int(re.search(r"at ([\d,]+) of", status.inner_text())[1].replace(",", ""))
    assert first < kept < 2500
    page.wait_for_function(f"{drawn()} === {kept}")
