import logging

from tornado.websocket import WebSocketClosedError

from workbench.views.dashboard import repaints  # noqa: F401 (filters the log)


def test_a_visitor_leaving_mid_repaint_is_not_logged_but_other_failures_are(caplog):
    for error in WebSocketClosedError(), OSError("disk full"):
        logging.getLogger("asyncio").error("Task exception was never retrieved", exc_info=error)
    assert [record.exc_info[0] for record in caplog.records] == [OSError]
