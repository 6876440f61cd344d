"""The dashboard's menu of a lab's presets."""

from collections.abc import Callable
from typing import Any

import panel_material_ui as pmui

from workbench.labs import Lab
from workbench.views.dashboard import shell

_OWN_SETTINGS = "-"


class PresetMenu:
    """Names the preset that the settings match, in `view`, and reports a visitor's choice."""

    def __init__(self, lab: type[Lab], on_choice: Callable[[str], None]) -> None:
        self._on_choice = on_choice
        self._presets = {key: lab.configure({}, preset=key).in_use() for key in lab.presets}
        self._showing = False
        titles = {preset.title: key for key, preset in lab.presets.items()}
        self.view = pmui.Select(
            label="Start from",
            options={**titles, "Your own settings": _OWN_SETTINGS},
            css_classes=["preset"],
            visible=bool(titles),
            **shell.FIELD,
        )
        self.view.param.watch(self._chosen, "value")

    def show(self, lab: Lab) -> None:
        """Follow the settings, which is no choice of the visitor's."""
        in_use = lab.in_use()
        matching = (key for key, preset in self._presets.items() if preset == in_use)
        self._showing = True
        try:
            self.view.value = next(matching, _OWN_SETTINGS)
        finally:
            self._showing = False

    def _chosen(self, event: Any) -> None:
        if not self._showing and event.new in self._presets:
            self._on_choice(event.new)
