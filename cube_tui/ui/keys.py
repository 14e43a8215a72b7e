"""Every action, with its keys and its name. Two actions may share a key if no screen offers both at once."""

from collections.abc import Mapping
from typing import NamedTuple

from textual.binding import Binding, BindingType

from cube_tui.text import suggestion


class Action(NamedTuple):
    keys: str
    title: str
    runs: str = ""  # in Textual's terms, where that is not just its name


# A to D stay unbound: over a slow link an arrow key can arrive as Esc, [ and one of them.
ACTIONS = {
    "down": Action("j down", "Move down"),
    "up": Action("k up", "Move up"),
    "top": Action("g home", "Go to the top"),
    "bottom": Action("G end", "Go to the end"),
    "page_down": Action("pagedown ctrl+d ctrl+f", "Page down"),
    "page_up": Action("pageup ctrl+u ctrl+b", "Page up"),
    "left": Action("left h", "Show the tab before"),
    "right": Action("right l", "Show the next tab"),
    **{f"tab_{number}": Action(f"f{number}", f"Show tab {number}", f"tab({number - 1})") for number in range(1, 7)},
    "open": Action("enter", "Open"),
    "back": Action("escape", "Go back"),
    "next_pane": Action("tab", "Focus the next pane"),
    "previous_pane": Action("shift+tab", "Focus the pane before"),
    "zoom": Action("z", "Zoom the pane"),
    "overview": Action("1", "Show the overview"),
    "episodes": Action("2", "Show episodes"),
    "compare": Action("3", "Compare runs"),
    "totals": Action("4", "Show totals"),
    "find": Action("F", "Search every transcript"),
    "newest_failure": Action("n", "Open the newest failure"),
    "mark_seen": Action("N", "Mark all failures seen"),
    "freeze": Action("p", "Freeze or thaw the view"),
    "redraw": Action("ctrl+l", "Draw the screen again", "app.redraw"),
    "notices": Action("!", "Show warnings"),
    "palette": Action(": ctrl+p", "Find a command"),
    "theme": Action("T", "Choose a theme"),
    "help": Action("?", "Show help"),
    "quit": Action("q ctrl+c", "Quit"),
    "add_folder": Action("+", "Watch a folder"),
    "add_host": Action("@", "Watch a host over ssh"),
    "remove_folder": Action("-", "Stop watching a folder"),
    "filter": Action("/", "Filter"),
    "failures": Action("f", "Show only failures"),
    "moved": Action("v", "Show only what moved"),
    "sort": Action("o", "Sort by a field"),
    "reverse": Action("O", "Reverse the order"),
    "columns": Action("+", "Add or remove a column"),
    "group_by": Action("=", "Group by a field"),
    "scorecard": Action("s", "Show or hide the ScoreCard"),
    "mark": Action("space", "Mark for comparing"),
    "diff": Action("d", "Diff with a pass or a mark"),
    "swap": Action("s", "Swap A and B"),
    "list_episodes": Action("e", "List its episodes"),
    "across": Action("o", "Compare by another field"),
    "aggregates": Action("a", "Add up these episodes"),
    "causes": Action("c", "Group failures by cause"),
    "include_errors": Action("i", "Count errors in the mean"),
    "pin": Action("b", "Pin scores as the baseline"),
    "verdict_pass": Action("J", "Give your verdict: pass"),
    "verdict_fail": Action("K", "Give your verdict: fail"),
    "verdict_none": Action("M", "Take your verdict back"),
    "tag": Action("#", "Tag the episode"),
    "note": Action('"', "Write a note on it"),
    "undo": Action("u", "Undo a verdict, tag or note"),
    "agreement": Action("V", "Check the scorer by verdicts"),
    "draft_rubric": Action("m", "Draft a rubric from it"),
    "edit_rubric": Action("E", "Edit the rubric"),
    "export": Action("W", "Export these episodes"),
    "report": Action("w", "Write a bug report"),
    "copy": Action("y", "Copy step, error, command"),
    "save": Action("Y", "Save step, error, command"),
    "run": Action("r", "Run the suite"),
    "run_all": Action("*", "Run every cube"),
    "rerun_failures": Action("R", "Run the failed tasks"),
    "run_task": Action("t", "Run this task alone"),
    "step_task": Action("P", "Step through this task"),
    "audit": Action("U", "Audit with an idle agent"),
    "why": Action("H", "Find out why it fails"),
    "pdb": Action("S", "Run this task under pdb"),
    "replay": Action("L", "Replay on today's code"),
    "cancel": Action("x", "Cancel the suite"),
    "cancel_episode": Action("X", "Cancel this episode"),
    "next_step": Action("]", "Go to the next step"),
    "previous_step": Action("[", "Go to the step before"),
    "next_problem": Action("e", "Go to the next problem"),
    "next_failure": Action("f", "Open the next failure"),
    "previous_failure": Action("F", "Open the failure before"),
    "search": Action("/", "Search the episode"),
    "next_match": Action("n", "Go to the next match"),
    "fold": Action("-", "Fold or unfold everything"),
    "editor": Action("o", "Open the line in $EDITOR"),
    "view_image": Action("v", "View the picture"),
    "save_image": Action("i", "Save the picture"),
    "advance": Action(".", "Send the action, and pause"),
    "resume": Action("c", "Continue to the end"),
    "console": Action(">", "Try calls in the console"),
    "override": Action("O", "Send another action"),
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
