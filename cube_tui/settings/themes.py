"""Load the built-in themes and the user's own, and remember the one that was last chosen."""

import contextlib
import functools
import glob
import os
import tomllib

from cube_tui.documents import Document, DocumentError
from cube_tui.settings.config import config_path
from cube_tui.settings.folders import config_folder

Palette = dict[str, str]
_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def _theme_files(folder: str) -> dict[str, str]:
    paths = sorted(glob.glob(os.path.join(glob.escape(folder), "themes", "*.toml")))
    return {os.path.basename(path).removesuffix(".toml"): path for path in paths}


def built_in_files() -> dict[str, str]:
    # The themes lie inside the package in a wheel, and beside it in a checkout.
    return _theme_files(_PACKAGE) or _theme_files(os.path.dirname(_PACKAGE))


def user_files() -> dict[str, str]:
    return _theme_files(config_folder())


def load_palette(path: str) -> Palette:
    from cube_tui.settings.schema import ThemeFile

    return Document(path).validate(ThemeFile).colors.model_dump()


@functools.cache
def built_in_palette(path: str) -> Palette:
    """Load a built-in theme without validating it. The tests do that, so pydantic does not delay the first paint."""
    return dict(Document(path).data["colors"])


def user_themes() -> tuple[dict[str, Palette], list[str]]:
    themes, errors = {}, []
    for name, path in user_files().items():
        try:
            themes[name] = load_palette(path)
        except DocumentError as error:
            errors.append(str(error))
    return themes, errors


def _choice_path() -> str:
    return os.path.join(config_folder(), "chosen-theme.toml")


def remember_theme(name: str) -> None:
    import json

    os.makedirs(config_folder(), exist_ok=True)
    with open(_choice_path(), "w", encoding="utf-8") as file:
        file.write(f"version = 1\ntheme = {json.dumps(name, ensure_ascii=False)}\n")


def preferred_theme(configured: str | None) -> str | None:
    """Return the theme chosen in the dashboard, unless the configuration names one and was edited since."""
    try:
        if configured and os.path.getmtime(config_path()) > os.path.getmtime(_choice_path()):
            return configured
        with open(_choice_path(), "rb") as file:
            return str(tomllib.load(file)["theme"])
    except (OSError, ValueError, KeyError):
        return configured


def user_theme_versions() -> dict[str, object]:
    """Return, for each of the user's themes, a value that changes when its file is saved."""
    stat_hashes: dict[str, object] = dict.fromkeys(user_files())
    for name, path in user_files().items():
        with contextlib.suppress(OSError):
            status = os.stat(path)
            stat_hashes[name] = status.st_ino, status.st_size, status.st_ctime_ns
    return stat_hashes
