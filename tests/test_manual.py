"""The manual's examples and the lessons run as they are written."""

import re
import tomllib
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.mark.slow
@every_page
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples, names = EXAMPLE.findall(page.read_text(encoding="utf-8")), {"__name__": "example"}
    for example in examples:
        exec(compile(example, page.name, "exec"), names)


@every_page
def test_a_pages_links_resolve(page):
    text = EXAMPLE.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([\w./-]+\.\w+)[#)]", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.notebook
@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_runs(path, tmp_path):
    lesson = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in lesson.cells), "commit lessons without outputs"
    NotebookClient(lesson, timeout=240, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in lesson.cells for output in cell.get("outputs", [])]
    assert [output.text for output in outputs if "Warning" in output.get("text", "")] == []
    assert any("application/vnd.jupyter.widget-view+json" in out.get("data", {}) for out in outputs)


def test_conda_gets_the_same_libraries():
    conda_names = {
        "dask": "dask-core",
        "jupyter-bokeh": "jupyter_bokeh",
        "matplotlib": "matplotlib-base",
    }
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    listed = (ROOT / "environment.yml").read_text().split()
    renamed = [
        re.sub(r"^[\w-]+", lambda name: conda_names.get(name[0], name[0]), line)
        for line in required
    ]
    assert [line for line in renamed if line not in listed] == []
