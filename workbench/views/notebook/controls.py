"""A setting's ipywidgets."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import ipywidgets as widgets

from workbench.datasets import UserFile
from workbench.labs.setting_types import Choice, File, Flag, Number, Pick, Setting, Text
from workbench.views.render import sliders


class Control:
    """The widgets of one setting, in `view`: its `field` and, for some numbers, a `slider`."""

    LOOK: ClassVar[dict[str, Any]] = {
        "style": {"description_width": "160px"},
        "layout": {"width": "420px", "max_width": "98%"},
    }

    def __init__(
        self, name: str, setting: Setting, on_change: Callable[[str, Callable[[], object]], None]
    ) -> None:
        self._name, self._setting, self._on_change = name, setting, on_change
        self._showing = False
        self._stops = sliders.stops(setting) if isinstance(setting, Number) else []
        self.view = self.field = _field(setting)
        self.field.observe(self._edited, "value")
        if self._stops:
            self.field.layout = {"width": "240px", "flex": "none"}
            self.slider = widgets.IntSlider(
                max=len(self._stops) - 1, readout=False, tooltip=setting.label
            )
            self.slider.observe(self._slid, "value")
            self.view = widgets.HBox(
                [self.field, self.slider], layout={"width": "424px", "max_width": "100%"}
            )

    def show(self, value: Any, options: Mapping[str, str] | None, rejected: bool) -> None:
        """Show the setting's value. What was rejected stays, so that it can be corrected."""
        setting = self._setting
        if rejected or isinstance(setting, File):
            return
        self._showing = True
        try:
            if isinstance(setting, Pick):
                offered = tuple(setting.by_label(value, options).items())
                if self.field.options != offered:
                    self.field.options = offered
            self.field.value = value if isinstance(setting, Flag) else setting.spell(value)
            if self._stops:
                self.slider.value = sliders.nearest(self._stops, value)
        finally:
            self._showing = False

    def _edited(self, change: Any) -> None:
        if not self._showing:
            self._on_change(self._name, lambda: self._read(change["new"]))

    def _read(self, given: Any) -> object:
        if isinstance(self._setting, File):
            return UserFile.from_upload(given[0].name, bytes(given[0].content)) if given else None
        return given if isinstance(given, bool) else self._setting.parse(self._name, given)

    def _slid(self, change: Any) -> None:
        if not self._showing:
            self._on_change(self._name, lambda: self._stops[change["new"]])


def _field(setting: Setting) -> Any:
    common = {"description": setting.label, "tooltip": setting.help, **Control.LOOK}
    if isinstance(setting, Choice):
        return widgets.Dropdown(
            options=[(label, value) for value, label in setting.options.items()], **common
        )
    if isinstance(setting, Pick):
        return widgets.Dropdown(**common)
    if isinstance(setting, Flag):
        return widgets.Checkbox(**common)
    if isinstance(setting, File):
        return widgets.FileUpload(
            description=setting.label, accept=setting.accept, tooltip=setting.help
        )
    if isinstance(setting, Text) and setting.lines > 1:
        return widgets.Textarea(rows=setting.lines, continuous_update=False, **common)
    blank = setting.blank if isinstance(setting, Number) else None
    return widgets.Text(placeholder=blank or "", continuous_update=False, **common)
