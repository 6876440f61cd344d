import argparse
import dataclasses
import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from tests.datasets.helper import original
from workbench import InputError, datasets
from workbench.cli import data as command
from workbench.core import progress
from workbench.datasets import downloads
from workbench.labs.tables import TableLab

TABLE = b'"age";"job"\n' + b'30;"services"\n' * 10_000
PATH = "/222/bank+marketing.zip"


def zipped(members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def nested(table=TABLE):
    other = zipped({"bank-full.csv": b"another table"})
    inner = zipped({"bank-full.csv": table, "../escape.txt": b""})
    return zipped({"bank-additional.zip": other, "bank.zip": inner})


@pytest.fixture
def small_bank(monkeypatch):
    entry = datasets.CATALOGUE["bank-full"]
    entry = dataclasses.replace(entry, sha256=hashlib.sha256(TABLE).hexdigest())
    monkeypatch.setitem(datasets.CATALOGUE, "bank-full", entry)


@pytest.fixture
def mirror(monkeypatch, small_bank):
    state = SimpleNamespace(files={PATH: nested()}, asked=[], withheld=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.asked.append(self.path)
            content = state.files.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content) + state.withheld))
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("WORKBENCH_DATA_URL", f"http://127.0.0.1:{server.server_port}/")
        yield state
        server.shutdown()


def run(*words):
    parser = argparse.ArgumentParser()
    command.add_parser(parser.add_subparsers())
    arguments = parser.parse_args(["data", *words])
    return arguments.handler(arguments)


def test_fetch_unpacks_checks_reports_and_caches(mirror, cache):
    fractions = []
    with progress.listen(lambda fraction, _: fractions.append(fraction)):
        path = datasets.fetch("bank-full")
    assert path.read_bytes() == TABLE
    assert 0 < fractions[0] < fractions[-1] == 1
    assert fractions == sorted(fractions)
    assert datasets.fetch("bank-full") == path
    assert mirror.asked == [PATH]
    assert datasets.load("bank-full").shape == (10_000, 2)
    assert [entry for entry in cache.parent.rglob("*") if entry != cache] == [path]


def test_the_real_student_files_pass_their_checksums(mirror):
    files = {name: original(name).read_bytes() for name in ("student-mat.csv", "student-por.csv")}
    outer = zipped({".student.zip_old": b"old", "student.zip": zipped(files)})
    mirror.files["/320/student+performance.zip"] = outer
    assert run("fetch", "student-mat", "student-por") == 0
    assert datasets.load("student-mat").shape == (395, 33)
    assert datasets.load("student-por")["G1"].dtype == "int64"


@pytest.mark.parametrize(
    ("content", "withheld", "cause"),
    [
        (nested(b"altered"), 0, "fails its checksum"),
        (b"<html>Please sign in</html>", 0, "not a zip"),
        (zipped({"other.csv": b""}), 0, "not a zip that holds it"),
        (b"", 0, "answered 404"),
        (nested(), 100, "connection to 127.0.0.1"),
        (nested(), 10**9, "more than 50,000,000 bytes"),
    ],
    ids=["altered", "page", "other zip", "absent", "cut short", "endless"],
)
def test_a_bad_download_names_its_cause_and_leaves_nothing(mirror, cache, content, withheld, cause):
    mirror.files[PATH], mirror.withheld = content, withheld
    with pytest.raises(InputError, match=cause):
        datasets.fetch("bank-full")
    assert not list(cache.iterdir())


def test_a_cancelled_download_leaves_nothing(mirror, cache):
    def cancel(*_):
        raise progress.Cancelled

    with progress.listen(cancel), pytest.raises(progress.Cancelled):
        datasets.fetch("bank-full")
    assert not list(cache.iterdir())


def test_without_a_network_it_says_where_to_put_the_file(cache):
    with pytest.raises(InputError, match=r"bank-full\.csv") as error:
        datasets.fetch("bank-full")
    assert str(cache) in str(error.value)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bank+marketing.zip", nested()),
        ("bank.zip", zipped({"bank-full.csv": TABLE})),
        ("bank-full.csv", TABLE),
    ],
    ids=["outer", "inner", "table"],
)
def test_a_file_put_in_the_cache_needs_no_network(small_bank, cache, name, content):
    cache.mkdir()
    (cache / name).write_bytes(content)
    assert datasets.fetch("bank-full").read_bytes() == TABLE


def test_a_changed_copy_is_refused_and_then_replaced(mirror, cache):
    datasets.fetch("bank-full").write_bytes(TABLE + b'1;"x"\n')
    with pytest.raises(InputError, match="fails its checksum"):
        datasets.load("bank-full")
    assert datasets.fetch("bank-full").read_bytes() == TABLE


def test_an_unwritable_cache_is_named(mirror, cache):
    cache.write_text("a file in the folder's place")
    with pytest.raises(InputError, match="WORKBENCH_CACHE"):
        datasets.fetch("bank-full")


def test_neither_load_nor_a_lab_downloads(mirror, cache):
    with pytest.raises(InputError, match="workbench data fetch bank-full") as error:
        datasets.load("bank-full")
    assert str(cache) in str(error.value)
    lab = TableLab(dataset="bank-full")
    with pytest.raises(InputError, match="workbench data fetch bank-full") as error:
        lab.data()
    assert str(cache) not in str(error.value)
    assert not mirror.asked
    datasets.fetch("bank-full")
    assert len(lab.data()) == 10_000


def test_the_command_lists_and_fetches(mirror, capsys):
    def state(name):
        assert run("list") == 0
        lines = capsys.readouterr().out.splitlines()
        return next(line for line in lines if line.startswith(f"{name} "))

    assert "shipped" in state("adult")
    assert "not fetched" in state("bank-full")
    with pytest.raises(InputError, match="Did you mean"):
        run("fetch", "bank-full", "studnet-mat")
    assert not mirror.asked
    assert run("fetch", "adult", "bank-full") == 0
    assert str(downloads.cache_folder()) in capsys.readouterr().out
    assert "cached" in state("bank-full")
