import pickle

import pytest

from tests.datasets.helper import said
from workbench import InputError
from workbench.datasets import UserFile
from workbench.labs import tables
from workbench.labs.tables import TABLE, TableLab, dataset_setting

FILE = UserFile("mine.csv", b"g;x\nMale;1,5\nmale;-9\n")


def test_a_file_selects_itself_and_reports_its_reading():
    lab = TableLab.configure({"file": FILE, "missing_marks": "-9"})
    (preview,) = lab.stream("preview")
    assert preview["x"].fillna(0).tolist() == [1.5, 0]
    assert said(lab.data_notes(), "decimal comma")
    assert said(lab.data_warnings(), "only by case")
    assert pickle.loads(pickle.dumps(lab)).data().equals(lab.data())


def test_diagnostics_exist_only_for_a_file_that_reads():
    lab = TableLab(dataset="file", file=FILE)
    assert said(lab.clues().remarks, "only by case")
    assert len(lab.clues().rows) == 2
    for changes in ({"dataset": "bank"}, {"file": None}, {"header_row": 9}):
        assert lab.replace(**changes).clues() is None


def test_a_named_table_is_credited():
    lab = TableLab(dataset="bank")
    assert said(lab.data_notes(), "Moro", "CC BY 4.0")
    assert lab.data_warnings() == []
    assert lab.in_use() == {"dataset": "bank"}


def test_a_link_asks_for_the_file():
    with pytest.raises(InputError, match="file is needed"):
        TableLab(dataset="file").data()


def test_a_file_is_offered_however_narrow_the_choice():
    class Narrow(TableLab):
        dataset = dataset_setting("linnerud", among=["linnerud"])

    assert list(Narrow.settings()["dataset"].options) == ["linnerud", "file"]


def test_every_setting_is_one_that_the_table_depends_on():
    assert set(TABLE) == set(TableLab.settings())


def test_a_file_is_read_once_for_its_visitor_alone(monkeypatch):
    calls, read = [], tables.read
    monkeypatch.setattr(tables, "read", lambda *given: calls.append(1) or read(*given))
    lab = TableLab(dataset="file", file=FILE)
    assert lab.data() is lab.replace().data()
    assert len(calls) == 1
    assert TableLab(dataset="file", file=FILE).data() is not lab.data()
    faulty = lab.replace(header_row=9)
    for _ in range(2):
        with pytest.raises(InputError, match="header_row"):
            faulty.data()
    assert len(calls) == 3


def test_another_file_of_the_same_name_is_another_table():
    lab = TableLab(dataset="file", file=FILE)
    assert list(lab.data()) == ["g", "x"]
    assert list(lab.replace(file=UserFile(FILE.name, b"y\n1\n")).data()) == ["y"]
