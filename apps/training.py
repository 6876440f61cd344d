"""The training page, for `panel serve apps/*.py`."""

from workbench.views.server import app

app("training").servable()
