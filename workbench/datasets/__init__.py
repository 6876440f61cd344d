"""Bundled tables and users' own files."""

from workbench.datasets.catalogue import CATALOGUE, load
from workbench.datasets.user_file import UserFile

__all__ = ["CATALOGUE", "UserFile", "load"]
