"""Two small browser-side pieces that Panel lacks."""

from typing import ClassVar

import param
from panel.custom import JSComponent

from workbench.views.render import markup

_HOST = (
    ":host { font-family: Roboto, Helvetica, Arial, sans-serif; font-size: 14px; min-width: 0; }"
)


class Html(JSComponent):  # type: ignore[misc]
    """HTML from `markup`. Panel's own pane lays out every chart again when its text changes."""

    object = param.String(default="")
    _stylesheets: ClassVar[list[str]] = [_HOST + markup.CSS]
    _esm = """
    export function render({model, el}) {
      const show = () => { el.innerHTML = model.object }
      model.on("object", show)
      show()
    }
    """


class Window(JSComponent):  # type: ignore[misc]
    """Mends library faults, and reports a phone's narrow window. One goes on every page."""

    narrow = param.Boolean(default=False)
    _esm = """
    export function render({model}) {
      // A chart added to a live page can be measured before its first layout, which throws.
      const plot = Bokeh.require("models/plots/plot_canvas").PlotView.prototype
      for (const name of ["_measure_layout", "_after_layout"]) {
        const original = plot[name]
        plot[name] = function() { if (this.layout != null) original.call(this) }
      }
      // Before 0.17, panel-material-ui opens a menu of choices only for a click.
      addEventListener("keydown", (event) => {
        const [box] = event.composedPath()
        const closed = () => box.matches("div[role=combobox][aria-expanded=false]")
        if (["Enter", " ", "ArrowDown", "ArrowUp"].includes(event.key) && box.matches && closed()) {
          setTimeout(() => closed() && box.click())
        }
      }, true)
      // Changes made before the connection is ready never reach the server.
      const report = () => { model.narrow = window.innerWidth < 600 }
      const document = model.document
      document.is_idle ? setTimeout(report) : document.idle.connect(report)
    }
    """
