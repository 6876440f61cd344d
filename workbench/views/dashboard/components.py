"""Two small browser-side pieces that Panel lacks."""

from typing import ClassVar

import param
from panel.custom import JSComponent

from workbench.views.dashboard import patches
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
    """Runs the browser's patches, and reports a phone's narrow window. One goes on every page."""

    narrow = param.Boolean(default=False)
    _esm = f"""
    export function render({{model}}) {{
      {patches.BROWSER_SCRIPT}
      // Changes made before the connection is ready never reach the server.
      const report = () => {{ model.narrow = window.innerWidth < 600 }}
      const document = model.document
      document.is_idle ? setTimeout(report) : document.idle.connect(report)
    }}
    """
