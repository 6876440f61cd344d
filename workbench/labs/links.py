"""A lab's settings as a link and as Python. Neither ever holds or names a file on the server."""

from collections.abc import Mapping
from urllib.parse import urlencode

from workbench.core import InputError, checks
from workbench.labs import Lab
from workbench.labs.setting_types import File

# Servers and proxies refuse much longer addresses.
LONGEST_QUERY = 7_000


def to_query(lab: Lab) -> str | None:
    """Spell every setting in use, so that a link outlives a change of default; None if too long."""
    settings = lab.settings()
    query = urlencode(
        {
            name: settings[name].spell(value)
            for name, value in lab.in_use().items()
            if not isinstance(settings[name], File)
        }
    )
    return query if len(query) <= LONGEST_QUERY else None


def from_query(lab: type[Lab], query: Mapping[str, str]) -> tuple[Lab, dict[str, str]]:
    """Return the lab that a link describes, and a message for each entry that cannot be used."""
    values, rejected, preset = {}, {}, None
    for name, text in query.items():
        try:
            if name == "preset":
                preset = checks.one_of("preset", text, lab.presets)
            else:
                setting = lab.settings()[checks.one_of("setting", name, lab.settings())]
                values[name] = setting.parse(name, text)
        except InputError as error:
            rejected[name] = f"In the link, {error}"
    return lab.configure(values, preset=preset), rejected


def to_python(lab: Lab) -> str:
    """Return a script that gives the same result. Users' text appears only through `repr`."""
    lines = []
    for name, value in lab.in_use().items():
        if not isinstance(lab.settings()[name], File):
            lines.append(f"    {name}={value!r},")
        elif value is not None:
            lines.append(f"    {name}={value.name!r},  # the path to your copy of this file")
    call = "\n".join([f"result = workbench.run(\n    {lab.key!r},", *lines, ")"])
    return f"import workbench\n\n{call}\nprint(result.answer)\nprint(result.values)\n"
