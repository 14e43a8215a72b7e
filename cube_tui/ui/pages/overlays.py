"""Help, notices, and lists to pick from."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from cube_tui.render.lines import BLANK, Line, fit, heading, line
from cube_tui.render.marks import CLASSES, joined, short_path
from cube_tui.text import count
from cube_tui.ui.pages.base import Page, actions_of
from cube_tui.ui.panels import ListPanel, TextPanel
from cube_tui.ui.prompt import Prompt

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell

_FILTER_HELP = (
    "Words search ids, models and reasons. All terms must hold; ! negates one, and a comma means or.",
    "status:failed,error  model:x  scenario:x  format:x  run:x  mode:live  tool:kick",
    "score<0.5  change<0  steps>20  time>60  class:forbidden  class:missed  is:flaky",
    "Any metadata key or metric is a field too: category:sql  efficiency<0.5",
)


class HelpPage(Page):
    title = "help"

    def __init__(self, shell: "Shell") -> None:
        panel = TextPanel()
        super().__init__(shell, panel)
        own = shell.page.actions()

        def lines() -> Iterator[Line]:
            for title, actions in (("This screen", own), ("Everywhere", actions_of(shell))):
                yield heading(title)
                for name, action in actions.items():
                    yield line((f"  {' '.join(shell.keymap.labels(name)[:2]):<13}", "accent"), action.__doc__ or name)
                yield BLANK
            if "filter" in own:
                yield heading("Filters")
                yield from (line(f"  {text}") for text in _FILTER_HELP)
                yield BLANK
            yield heading("Marks")
            yield line("  ", *joined([(f"{symbol} {name}", role) for symbol, role, name in CLASSES.values()]))
            yield line("  A score followed by ? is stale: its rubric or its file is broken or being read.")

        panel.show(lines, "help")


def _own_problems(shell: "Shell") -> list[str]:
    return [*shell.keymap.problems, *shell.theming.problems]


def count_notices(shell: "Shell") -> int:
    return len(_own_problems(shell)) + sum(shell.session.notices.counts.get(kind, 0) for kind in ("error", "warning"))


class NoticesPage(Page):
    title = "notices"

    def __init__(self, shell: "Shell") -> None:
        self._panel = TextPanel()
        super().__init__(shell, self._panel)

    def update(self) -> None:
        answer, own = self.session.notices, _own_problems(self.shell)
        listed, passed_over = answer.passed_over, sum(answer.passed_over_counts.values())

        def lines() -> Iterator[Line]:
            yield heading(count(count_notices(self.shell), "notice"))
            found = [
                f"{short_path(notice.path)}: {notice.message}" if notice.path else short_path(notice.message)
                for notice in answer.notices
                if notice.kind != "suite fault"  # its run shows that
            ]
            yield from (line(("  ! ", "warning"), text) for text in (*own, *found))
            yield BLANK
            yield heading(
                f"Passed over {count(passed_over, 'file')}",
                (f", the first {len(listed):,} listed" if len(listed) < passed_over else "", "muted"),
            )
            yield from (line(f"  {short_path(path)}  ", (why, "muted")) for path, why in listed)

        self._panel.show(lines, "notices", (answer, own))


class Picker(Page):
    """Typing narrows the list, and Enter runs the entry on the page below."""

    def __init__(
        self,
        shell: "Shell",
        title: str,
        entries: Sequence[tuple[str, str, Callable[[], None]]],
        look_for: Callable[[str], None] | None = None,
    ) -> None:
        """`look_for` takes what was typed, if no entry fits it."""
        self._look_for = look_for
        self._entries, self._shown, self._text = list(entries), list(entries), ""
        self._panel = ListPanel(lambda: len(self._shown), self._line)
        self._panel.when_empty = lambda: [
            line(("Not among those seen so far; Enter looks for it." if look_for else "Nothing matches.", "muted"))
        ]
        super().__init__(shell, self._panel)
        self.title = title
        shell.prompt = Prompt("> ", "", lambda _: self.do_open(), self._narrow, self._close)

    def _line(self, index: int, width: int) -> Line:
        label, remark, _ = self._shown[index]
        return line(fit(label, min(width - 10, 70)), (f" {remark}", "accent"))

    def add(self, entries: Sequence[tuple[str, str, Callable[[], None]]]) -> None:
        self._entries += entries
        self._narrow(self._text)

    def _narrow(self, text: str) -> None:
        self._text = text
        found = [entry for entry in self._entries if all(word in entry[0].lower() for word in text.lower().split())]
        self._shown = sorted(found, key=lambda entry: (entry[0] != text, not entry[0].lower().startswith(text.lower())))
        self._panel.cursor = 0

    def _close(self) -> None:
        self.shell.prompt = None
        self.shell.stack.remove(self)

    def takes(self, key: str) -> bool:
        by = {"down": 1, "ctrl+n": 1, "tab": 1, "up": -1, "ctrl+p": -1, "pagedown": 10, "pageup": -10}.get(key, 0)
        self._panel.move(by)
        return bool(by)

    def do_open(self) -> None:
        """Choose"""
        self._close()
        if self._shown:
            self._shown[self._panel.index][2]()
        elif self._look_for:
            self._look_for(self._text.strip())
