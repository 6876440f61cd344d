import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from bokeh.document import Document
from panel.io import document as queues
from tornado.websocket import WebSocketClosedError

from workbench.views.dashboard import repaints  # noqa: F401 (mends Panel's queue)


class Connection:
    _socket = SimpleNamespace()
    protocol = SimpleNamespace(create=lambda _, events: events)


@pytest.mark.skipif(not hasattr(queues, "_WRITE_MSGS"), reason="this Panel has another queue")
def test_a_repaint_queued_while_another_is_written_reaches_the_browser(monkeypatch):
    document, connection, sent = Document(), Connection(), []

    async def second_arrives():
        queues.schedule_write_events(document, [connection], "second")

    def send(_, msg):
        sent.append(msg)
        return [second_arrives()] if msg == "first" else []

    async def serve():
        queues.schedule_write_events(document, [connection], "first")
        await asyncio.sleep(0.05)

    monkeypatch.setitem(queues.extra_socket_handlers, SimpleNamespace, send)
    with ThreadPoolExecutor(1) as pool:  # Playwright may be running a loop on this thread
        pool.submit(asyncio.run, serve()).result()
    assert sent == ["first", "second"]


def test_a_visitor_leaving_mid_repaint_is_not_logged_but_other_failures_are(caplog):
    for error in WebSocketClosedError(), OSError("disk full"):
        logging.getLogger("asyncio").error("Task exception was never retrieved", exc_info=error)
    assert [record.exc_info[0] for record in caplog.records] == [OSError]
