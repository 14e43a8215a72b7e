"""Every action, with its keys and its name. Two actions may share a key if no screen offers both at once."""

from collections.abc import Mapping
from typing import NamedTuple

from textual.binding import Binding, BindingType

from cube_tui.text import suggestion


class KeyAction(NamedTuple):
    keys: str
    title: str
    runs: str = ""  # in Textual's terms, where that is not just its name


# A to D stay unbound: over a slow link an arrow key can arrive as Esc, [ and one of them.
ACTIONS = {
    "down": KeyAction("j down", "Move down"),
    "up": KeyAction("k up", "Move up"),
    "top": KeyAction("g home", "Go to the top"),
    "bottom": KeyAction("G end", "Go to the end"),
    "page_down": KeyAction("pagedown ctrl+d ctrl+f", "Page down"),
    "page_up": KeyAction("pageup ctrl+u ctrl+b", "Page up"),
    "left": KeyAction("left h", "Show the tab before"),
    "right": KeyAction("right l", "Show the next tab"),
    **{f"tab_{number}": KeyAction(f"f{number}", f"Show tab {number}", f"tab({number - 1})") for number in range(1, 7)},
    "open": KeyAction("enter", "Open"),
    "back": KeyAction("escape", "Go back"),
    "next_pane": KeyAction("tab", "Focus the next pane"),
    "previous_pane": KeyAction("shift+tab", "Focus the pane before"),
    "zoom": KeyAction("z", "Zoom the pane"),
    "overview": KeyAction("1", "Show the overview"),
    "episodes": KeyAction("2", "Show episodes"),
    "compare": KeyAction("3", "Compare runs"),
    "totals": KeyAction("4", "Show totals"),
    "find": KeyAction("F", "Search every transcript"),
    "newest_failure": KeyAction("n", "Open the newest failure"),
    "mark_seen": KeyAction("N", "Mark all failures seen"),
    "freeze": KeyAction("p", "Freeze or thaw the view"),
    "redraw": KeyAction("ctrl+l", "Draw the screen again", "app.redraw"),
    "notices": KeyAction("!", "Show warnings"),
    "palette": KeyAction(": ctrl+p", "Find a command"),
    "theme": KeyAction("T", "Choose a theme"),
    "help": KeyAction("?", "Show help"),
    "quit": KeyAction("q ctrl+c", "Quit"),
    "add_folder": KeyAction("+", "Watch a folder"),
    "add_host": KeyAction("@", "Watch a host over ssh"),
    "remove_folder": KeyAction("-", "Stop watching a folder"),
    "filter": KeyAction("/", "Filter"),
    "failures": KeyAction("f", "Show only failures"),
    "moved": KeyAction("v", "Show only what moved"),
    "sort": KeyAction("o", "Sort by a field"),
    "reverse": KeyAction("O", "Reverse the order"),
    "columns": KeyAction("+", "Add or remove a column"),
    "group_by": KeyAction("=", "Group by a field"),
    "scorecard": KeyAction("s", "Show or hide the ScoreCard"),
    "mark": KeyAction("space", "Mark for comparing"),
    "diff": KeyAction("d", "Diff with a pass or a mark"),
    "swap": KeyAction("s", "Swap A and B"),
    "list_episodes": KeyAction("e", "List its episodes"),
    "across": KeyAction("o", "Compare by another field"),
    "aggregates": KeyAction("a", "Add up these episodes"),
    "causes": KeyAction("c", "Group failures by cause"),
    "include_errors": KeyAction("i", "Count errors in the mean"),
    "pin": KeyAction("b", "Pin scores as the baseline"),
    "verdict_pass": KeyAction("J", "Give your verdict: pass"),
    "verdict_fail": KeyAction("K", "Give your verdict: fail"),
    "verdict_none": KeyAction("M", "Take your verdict back"),
    "tag": KeyAction("#", "Tag the episode"),
    "note": KeyAction('"', "Write a note on it"),
    "undo": KeyAction("u", "Undo a verdict, tag or note"),
    "agreement": KeyAction("V", "Check the scorer by verdicts"),
    "draft_rubric": KeyAction("m", "Draft a rubric from it"),
    "edit_rubric": KeyAction("E", "Edit the rubric"),
    "export": KeyAction("W", "Export these episodes"),
    "report": KeyAction("w", "Write a bug report"),
    "copy": KeyAction("y", "Copy step, error, command"),
    "save": KeyAction("Y", "Save step, error, command"),
    "run": KeyAction("r", "Run the suite"),
    "run_all": KeyAction("*", "Run every cube"),
    "rerun_failures": KeyAction("R", "Run the failed tasks"),
    "run_task": KeyAction("t", "Run this task alone"),
    "step_task": KeyAction("P", "Step through this task"),
    "audit": KeyAction("U", "Audit with an idle agent"),
    "why": KeyAction("H", "Find out why it fails"),
    "pdb": KeyAction("S", "Run this task under pdb"),
    "replay": KeyAction("L", "Replay on today's code"),
    "cancel": KeyAction("x", "Cancel the suite"),
    "cancel_episode": KeyAction("X", "Cancel this episode"),
    "next_step": KeyAction("]", "Go to the next step"),
    "previous_step": KeyAction("[", "Go to the step before"),
    "next_problem": KeyAction("e", "Go to the next problem"),
    "next_failure": KeyAction("f", "Open the next failure"),
    "previous_failure": KeyAction("F", "Open the failure before"),
    "search": KeyAction("/", "Search the episode"),
    "next_match": KeyAction("n", "Go to the next match"),
    "fold": KeyAction("-", "Fold or unfold everything"),
    "editor": KeyAction("o", "Open the line in $EDITOR"),
    "view_image": KeyAction("v", "View the picture"),
    "save_image": KeyAction("i", "Save the picture"),
    "advance": KeyAction(".", "Send the action, and pause"),
    "resume": KeyAction("c", "Continue to the end"),
    "console": KeyAction(">", "Try calls in the console"),
    "override": KeyAction("O", "Send another action"),
}
_LABELS = {"escape": "esc", "pagedown": "pgdn", "pageup": "pgup", "left": "←", "right": "→", "up": "↑", "down": "↓"}


def bindings(names: str) -> list[BindingType]:
    """The action's name is also the id by which a user rebinds it."""
    return [
        Binding(",".join(ACTIONS[name].keys.split()), ACTIONS[name].runs or name, show=False, id=name)
        for name in names.split()
    ]


class Keymap:
    def __init__(self, rebound: Mapping[str, str | list[str]]) -> None:
        self.problems = [
            f"keys.{name}: no such action{suggestion(name, ACTIONS)}" for name in rebound if name not in ACTIONS
        ]
        self._own = {
            name: [keys] if isinstance(keys, str) else keys for name, keys in rebound.items() if name in ACTIONS
        }

    def keys(self, action: str) -> list[str]:
        return self._own.get(action, ACTIONS[action].keys.split())

    @property
    def overrides(self) -> dict[str, str]:
        """For Textual. It frees a rebound action's default keys from all actions, so their sharers are named too."""
        freed = {key for name in self._own for key in ACTIONS[name].keys.split()}
        taken = {key for keys in self._own.values() for key in keys}
        sharers = {
            name: self.keys(name)
            for name in ACTIONS
            if name not in self._own and freed & set(self.keys(name)) and not taken & set(self.keys(name))
        }
        return {
            name: ",".join("comma" if key == "," else key for key in keys if key) or "unbound"
            for name, keys in {**sharers, **self._own}.items()
        }

    def labels(self, action: str) -> list[str]:
        return [_LABELS.get(key, key) for key in self.keys(action)]

    def label(self, action: str) -> str:
        return next(iter(self.labels(action)), "(unbound)")
