"""The cache of tables that do not ship, and the checked downloads that fill it."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from workbench.core import InputError


@dataclass(frozen=True)
class Download:
    """Where a file is: `member` of the zip `inner`, itself inside the zip `archive`."""

    archive: str
    inner: str
    member: str
    sha256: str


def cache_folder() -> Path:
    import pooch

    return Path(os.environ.get("WORKBENCH_CACHE") or pooch.os_cache("dp-workbench"))


def find(download: Download) -> Path | None:
    path = cache_folder() / download.member
    if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == download.sha256:
        return path
    return None


def cached(name: str, download: Download) -> Path:
    if path := find(download):
        return path
    raise InputError(
        f"dataset {name!r} has not been downloaded. Run `workbench data fetch {name}`, "
        f"or put {download.member} in {cache_folder()}"
    )
