import socket

import pytest


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and a mirror that refuses: no test may reach the real UCI host."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("WORKBENCH_DATA_URL", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("WORKBENCH_CACHE", str(tmp_path / "cache"))
        yield tmp_path / "cache"
