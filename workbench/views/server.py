"""The dashboard server, and the entry points that the files in apps/ call."""

import errno
import gc
import logging
import secrets
import socket
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import panel as pn

from workbench import labs
from workbench.core import InputError
from workbench.views.dashboard import overview, shell
from workbench.views.dashboard.lab_page import LabPage
from workbench.views.panels import view_of
from workbench.views.render import prose

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_LOG = logging.getLogger(__name__)


def page(name: str) -> Any:
    """Return a new visitor's page: a lab, "overview" or "sweeps"."""
    if name == "overview":
        return overview.page()
    if name == "sweeps":
        from workbench.views.dashboard.sweeps import page as sweeps

        return sweeps.page()
    return LabPage(labs.find(name)).page


def app(topic: str) -> Any:
    """Return the page for a file in apps/. `?lab=NAME` picks among a topic's labs."""
    names = tuple(name for name in labs.available() if labs.find(name).topic == topic)
    chosen = shell.query_arguments().get("lab")
    _warm_once(names)
    token = shell.routes_by_topic.set(True)
    try:
        return page(chosen if chosen is not None and chosen in names else topic)
    finally:
        shell.routes_by_topic.reset(token)


def serve(
    *,
    port: int,
    address: str,
    only: Sequence[str] | None,
    origins: Sequence[str] | None,
    password: str | None,
    cookie_secret: str | None,
    show: bool,
    announce: Callable[[str], None],
) -> None:
    """Serve the dashboard until interrupted."""
    names = tuple(labs.find(name).key for name in only or labs.available())
    routes = {"/": "overview", **{f"/{name}": name for name in names}}
    if not only and shell.has_sweeps():
        routes["/sweeps"] = "sweeps"
    options: dict[str, Any] = {}
    if password is not None:
        options = {
            "basic_auth": password,
            "cookie_secret": cookie_secret or secrets.token_hex(32),
            "login_template": str(Path(shell.__file__).with_name("login.html")),
        }
    try:
        server = pn.serve(
            {route: _route(name, names if only else None) for route, name in routes.items()},
            port=port,
            address=address,
            websocket_origin=list(origins) if origins else None,
            show=False,
            start=False,
            verbose=False,
            title=shell.NAME,
            **options,
        )
    except OSError as error:
        cause = (
            "is in use; choose another with --port"
            if error.errno == errno.EADDRINUSE
            else f"cannot be opened on {address!r} ({error})"
        )
        raise InputError(f"port {port} {cause}") from None
    host = "localhost" if address in (*_LOOPBACK, "0.0.0.0", "::") else address
    announce(f"The workbench is at http://{host}:{server.port}/ (Ctrl-C stops it)")
    if address not in _LOOPBACK and not origins:
        announce(
            f"To let others in, add --allow-websocket-origin {socket.gethostname()}:{server.port}"
        )
    if address not in _LOOPBACK and password is None:
        announce("There is no password: anyone who can reach this port can use it.")
    _warm_once(names)
    if show:
        server.io_loop.add_callback(server.show, "/")
    server.run_until_shutdown()


def _route(name: str, offered: Sequence[str] | None) -> Callable[[], Any]:
    def build() -> Any:
        token = shell.offered.set(offered)
        try:
            return page(name)
        finally:
            shell.offered.reset(token)

    return build


@cache
def _warm_once(names: tuple[str, ...]) -> None:
    """Compile, or load from Numba's cache, behind a server that already answers."""
    classes = [labs.find(name) for name in names]
    for lab in classes:
        prose.to_html(view_of(lab).how_it_works)

    def warm() -> None:
        for lab in classes:
            try:
                lab.warm()
            except Exception:
                _LOG.exception("The %s lab could not be warmed", lab.key)

    # The libraries are loaded for good; walking their objects would stall a repaint now and then.
    gc.freeze()
    threading.Thread(target=warm, name="warm", daemon=True).start()
