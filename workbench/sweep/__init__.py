"""Grids of a lab's settings, computed on Dask and stored as Parquet."""

from workbench.sweep.api import run
from workbench.sweep.cluster import ClusterError
from workbench.sweep.folder import load
from workbench.sweep.spec import read_spec

__all__ = ["ClusterError", "load", "read_spec", "run"]
