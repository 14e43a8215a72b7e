"""Settings by precedence: flag, environment, configuration file."""

import os
from typing import Any

from cube_tui.settings.folders import config_folder

_SWITCHES = ("ascii", "bell", "poll")


def config_path() -> str:
    return os.path.join(config_folder(), "config.toml")


def _from_file() -> dict[str, Any]:
    if not os.path.exists(config_path()):
        return {}
    from cube_tui.documents import Document
    from cube_tui.model.hosts import Host
    from cube_tui.settings.schema import ConfigFile

    settings = Document(config_path()).validate(ConfigFile).model_dump(exclude_none=True, exclude={"version"})

    def anchored(path: str) -> str:
        # Never against the current folder: that would run whatever code happens to lie there.
        return os.path.join(config_folder(), os.path.expanduser(path))

    if "scorer" in settings:
        settings["scorer"] = anchored(settings["scorer"])
    if os.sep in settings.get("scorer_python", ""):
        settings["scorer_python"] = anchored(settings["scorer_python"])
    if rubrics := settings.get("rubric"):
        settings["rubric"] = [
            path if path == "embedded" and not os.path.lexists(anchored(path)) else anchored(path)
            for path in ([rubrics] if isinstance(rubrics, str) else rubrics)
        ]
    if layouts := settings.get("layout"):
        settings["layout"] = [anchored(path) for path in ([layouts] if isinstance(layouts, str) else layouts)]
    if "annotations" in settings:
        settings["annotations"] = anchored(settings["annotations"])
    settings["hosts"] = tuple(
        Host(name, one["ssh"], one["remote"], tuple(one["paths"])) for name, one in settings["hosts"].items()
    )
    if "theme" in settings:
        settings["configured_theme"] = settings.pop("theme")
    return settings


def load_settings() -> dict[str, Any]:
    """What applies where no flag is given."""
    settings = _from_file()
    for name in ("python", "theme", *_SWITCHES):
        if value := os.environ.get(f"CUBE_TUI_{name.upper()}"):
            settings[name] = value.lower() not in ("0", "false", "no", "off") if name in _SWITCHES else value
    return settings
