"""Which keys do what. Two actions may share a key if no screen has both."""

from collections.abc import Iterable, Mapping

from cube_tui.text import suggestion

# A to D stay unbound: over a slow link an arrow key can arrive as Esc, [ and one of them.
DEFAULT_KEYS = {
    name: keys.split()
    for name, keys in {
        "down": "j down",
        "up": "k up",
        "top": "g home",
        "bottom": "G end",
        "page_down": "pagedown ctrl+d ctrl+f",
        "page_up": "pageup ctrl+u ctrl+b",
        "open": "enter",
        "back": "escape",
        "next_pane": "tab",
        "zoom": "z",
        "freeze": "p",
        "notices": "!",
        "palette": ": ctrl+p",
        "theme": "T",
        "help": "?",
        "quit": "q ctrl+c",
        "filter": "/",
        "failures": "f",
        "moved": "v",
        "sort": "o",
        "reverse": "O",
        "columns": "+",
        "group_by": "=",
        "scorecard": "s",
        "mark": "space",
        "diff": "d",
        "aggregates": "a",
        "causes": "c",
        "include_errors": "i",
        "pin": "b",
        "draft_rubric": "m",
        "edit_rubric": "E",
        "export": "W",
        "report": "w",
        "copy": "y",
        "save": "Y",
        "run": "r",
        "run_all": "*",
        "rerun_failures": "R",
        "run_task": "t",
        "step_task": "P",
        "cancel": "x",
        "cancel_episode": "X",
        "next_step": "]",
        "previous_step": "[",
        "next_problem": "e",
        "next_failure": "f",
        "previous_failure": "F",
        "search": "/",
        "next_match": "n",
        "fold": "-",
        "editor": "o",
        "view_image": "v",
        "save_image": "i",
        "advance": ".",
        "resume": "c",
        "override": "O",
        "left": "h left",
        "right": "l right",
        "tab_1": "1",
        "tab_2": "2",
        "tab_3": "3",
        "tab_4": "4",
        "tab_5": "5",
    }.items()
}
_LABELS = {"escape": "esc", "pagedown": "pgdn", "pageup": "pgup"}


class Keymap:
    def __init__(self, rebound: Mapping[str, str | list[str]]) -> None:
        self.problems = [
            f"keys.{name}: no such action{suggestion(name, DEFAULT_KEYS)}"
            for name in rebound
            if name not in DEFAULT_KEYS
        ]
        own = {
            name: [keys] if isinstance(keys, str) else keys for name, keys in rebound.items() if name in DEFAULT_KEYS
        }
        self._keys = {
            **own,
            **{name: keys for name, keys in DEFAULT_KEYS.items() if name not in own},
        }  # the user's first

    def action(self, key: str, offered: Iterable[str]) -> str | None:
        offered = set(offered)
        return next((name for name, keys in self._keys.items() if key in keys and name in offered), None)

    def labels(self, action: str) -> list[str]:
        return [_LABELS.get(key, key) for key in self._keys[action]]

    def label(self, action: str) -> str:
        return next(iter(self.labels(action)), "(unbound)")
