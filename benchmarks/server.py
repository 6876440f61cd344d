"""The server under twenty visitors at once, and its memory over 200 pages. All on loopback."""

import asyncio
import json
import re
import time
import urllib.request

import psutil
from playwright.sync_api import expect
from tornado.websocket import websocket_connect

import workbench
from benchmarks import harness
from tests.browser import driver

VISITORS, PAGES = 20, 200
# Bokeh drops a session 15 s after its page has closed, and looks every 17 s.
_SESSIONS_EXPIRE = 36
_READY = {
    "kind": "MessageSent",
    "msg_type": "bokeh_event",
    "msg_data": {"type": "event", "name": "document_ready", "values": {"type": "map"}},
}


def crowd(server: driver.Server) -> None:
    """Each visitor, in a browser profile of their own, must get the answer to their own ε."""
    with driver.chromium() as browser:
        visitors = [driver.Visitor(browser) for _ in range(VISITORS)]
        for visitor in visitors:
            visitor.open(f"{server.url}/spr")
        epsilons = [1 + index / 4 + 0.1 for index in range(VISITORS)]
        answers = [workbench.run("spr", epsilon=epsilon).answer for epsilon in epsilons]
        start = time.perf_counter()
        for visitor, epsilon in zip(visitors, epsilons, strict=True):
            visitor.type("epsilon", str(epsilon))
        for visitor in visitors:
            expect(visitor.answer).not_to_contain_text("ε = 2.5,")
        crossed = sum(v.settle() != answer for v, answer in zip(visitors, answers, strict=True))
        took = time.perf_counter() - start
        errors = sum(len(visitor.faults) for visitor in visitors) + server.log.count("Traceback")
    result = f"{errors} errors, {crossed} crossed results; all repainted in {took:.0f} s"
    harness.row(f"{VISITORS} visitors each change ε", result, "none", errors == crossed == 0)


async def open_and_close(server: driver.Server, epsilon: float) -> None:
    """Do what a browser does to have the whole page computed and drawn, without the browser."""
    with urllib.request.urlopen(f"{server.url}/spr?epsilon={epsilon}") as page:
        token = re.findall(r'"token":"([^"]+)"', page.read().decode())[0]
    address = f"ws://localhost:{server.port}/spr/ws"
    socket = await websocket_connect(address, subprotocols=["bokeh", token])
    await socket.read_message()  # the server is not listening until it has said hello
    for kind, content in ("PULL-DOC-REQ", {}), ("PATCH-DOC", {"events": [_READY]}):
        for fragment in {"msgid": kind, "msgtype": kind}, {}, content:
            await socket.write_message(json.dumps(fragment))
    message: object = ""
    while "Up to date" not in str(message):
        message = await asyncio.wait_for(socket.read_message(), 60)
        assert message is not None, server.log
    socket.close()


def memory(server: driver.Server) -> None:
    sizes = []
    for start in range(0, PAGES, PAGES // 4):
        for index in range(start, start + PAGES // 4):
            asyncio.run(open_and_close(server, 1 + index / 50))
        time.sleep(_SESSIONS_EXPIRE if start in (0, PAGES * 3 // 4) else 0)
        sizes.append(psutil.Process(server.process.pid).memory_info().rss / 1e6)
    result = f"{sizes[0]:.0f} MB after {PAGES // 4}, {sizes[-1]:.0f} MB after {PAGES}"
    flat = sizes[-1] <= 1.1 * sizes[0]
    harness.row("Memory once pages have closed", result, "flat, within 10%", flat)


if __name__ == "__main__":
    harness.heading("Server")
    for measure in memory, crowd:
        with driver.dashboard("--lab", "spr") as running:
            measure(running)
