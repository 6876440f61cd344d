import asyncio
from types import SimpleNamespace

import pytest
from bokeh.document import Document
from panel.io import document as queues

from workbench.views import repaints  # noqa: F401 (mends Panel's queue)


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
    asyncio.run(serve())
    assert sent == ["first", "second"]
