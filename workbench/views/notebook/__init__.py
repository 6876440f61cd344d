"""A lab as notebook widgets."""

from workbench.views.notebook.explorer import Explorer

__all__ = ["Explorer"]
