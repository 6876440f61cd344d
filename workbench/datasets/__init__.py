"""Named public tables, checked downloads, and users' own files."""

from workbench.datasets.catalogue import CATALOGUE, Dataset, fetch, load
from workbench.datasets.downloads import Download
from workbench.datasets.reader import TableWarning, read_table
from workbench.datasets.user_file import UserFile

__all__ = [
    "CATALOGUE",
    "Dataset",
    "Download",
    "TableWarning",
    "UserFile",
    "fetch",
    "load",
    "read_table",
]
