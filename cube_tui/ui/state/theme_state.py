"""This state holds the theme in use. The user's own themes reload as they are saved."""

from cube_tui.settings import themes
from cube_tui.text import suggestion


class ThemeState:
    def __init__(self, asked: str | None, configured: str | None, colours: int) -> None:
        self._built_in = themes.built_in_files()
        self._own: dict[str, themes.Palette] = {}
        self._stamps: dict[str, object] = {}
        self._errors: list[str] = []
        self._colours = colours
        self._default = "dark" if colours > 16 else "terminal"
        self.name = asked or themes.preferred_theme(configured) or self._default
        self.reload()

    @property
    def names(self) -> list[str]:
        return list({**self._built_in, **self._own})

    @property
    def palette(self) -> themes.Palette:
        if not self._colours:
            return dict.fromkeys(themes.built_in_palette(self._built_in["terminal"]), "default")
        built_in = self._built_in.get(self.name) or self._built_in[self._default]
        return self._own.get(self.name) or themes.built_in_palette(built_in)

    @property
    def problems(self) -> list[str]:
        known = self.name in self.names or self.name in self._stamps
        return self._errors if known else [*self._errors, f"no theme {self.name}{suggestion(self.name, self.names)}"]

    def reload(self) -> bool:
        """Read the user's themes if a file has changed, and return whether one has. A broken one keeps its colours."""
        stat_hashes = themes.user_theme_versions()
        if stat_hashes == self._stamps:
            return False
        loaded, self._errors = themes.user_themes()
        self._own = {name: palette for name, palette in {**self._own, **loaded}.items() if name in stat_hashes}
        self._stamps = stat_hashes
        return True

    def choose(self, name: str) -> None:
        self.name = name
        themes.remember_theme(name)
