"""Repainting a served page on its event loop, when asked from any thread."""

import threading
from collections.abc import Callable

import panel as pn


class Repaints:
    """Calls `paint` once for however many requests arrive first. Make it while building a page."""

    def __init__(self, paint: Callable[[], None]) -> None:
        self._paint = paint
        self._document = pn.state.curdoc
        self._scheduled = threading.Lock()
        self._open = False

    def start(self, on_close: Callable[[], None]) -> None:
        """Begin once the browser has the page, and call `on_close` when the visitor has left."""

        def loaded() -> None:
            self._open = self._document is not None
            self.request()

        def closed(_: object) -> None:
            self._open = False
            on_close()

        # Painting any sooner would send the browser changes to models that it lacks.
        pn.state.onload(loaded)
        pn.state.on_session_destroyed(closed)

    def request(self) -> None:
        """Ask for a repaint."""
        if self._open and self._scheduled.acquire(blocking=False):
            self._document.add_next_tick_callback(self._repaint)

    def request_in(self, milliseconds: int) -> None:
        """From the event loop, ask for a repaint a little later."""
        if self._open:
            self._document.add_timeout_callback(self.request, milliseconds)

    def _repaint(self) -> None:
        self._scheduled.release()
        # Frozen, Bokeh walks the page's models once instead of once for each chart.
        with pn.io.hold(self._document), self._document.models.freeze():
            self._paint()
