"""Textual's command palette, for commands and for every other list to pick from."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.command import CommandInput, CommandList, CommandPalette, DiscoveryHit, Hit, Hits, Provider, SearchIcon
from textual.fuzzy import FuzzySearch
from textual.timer import Timer

from cube_tui.render.lines import fit, width_of
from cube_tui.text import clean
from cube_tui.ui.widgets.styled import styles_of

_WIDTH = 56
_PAUSE_AFTER_Q = 0.5
_MOST_OPTIONS = 60
_MOST_REPEATS = 8  # of one letter in a name; past that, loose matching can take very long


class Option(NamedTuple):
    name: str
    remark: str
    choose: Callable[[], object]


class _Options(Provider):
    @property
    def _picker(self) -> "Picker":
        return next(screen for screen in reversed(self.app.screen_stack) if isinstance(screen, Picker))

    def _row(self, option: Option, matched: Sequence[int] = ()) -> Text:
        """Rich's text is the one thing that the palette does not take for markup."""
        looks, remark = styles_of(self.screen), [(f" {fit(option.remark, 24).rstrip()}", "muted")]
        name = fit(option.name, min(_WIDTH, self.app.size.width - 8) - width_of(remark))
        text = Text.assemble(name, (remark[0][0], looks.ink("muted")), no_wrap=True)
        for at in matched:
            text.stylize(looks.ink("accent strong"), at, at + 1)
        return text

    async def discover(self) -> Hits:
        for option in self._picker.options[: 3 * _MOST_OPTIONS]:
            yield DiscoveryHit(self._row(option), option.choose, "")

    async def search(self, query: str) -> Hits:
        picker, fuzzy, query = self._picker, FuzzySearch(), query.lower()[:_WIDTH]
        scored = [(*_match(fuzzy, query, clean(option.name[:120]).lower()), option) for option in picker.options]
        found = sorted((one for one in scored if one[0]), key=lambda one: -one[0])[:_MOST_OPTIONS]
        for score, matched, option in found:
            yield Hit(score, self._row(option, matched), option.choose, "")
        for option in await picker.more(picker.query_one(CommandInput).value.strip()) if picker.more else ():
            yield Hit(0, self._row(option), option.choose, "")


def _match(fuzzy: FuzzySearch, query: str, name: str) -> tuple[float, Sequence[int]]:
    """The very name, then a part of it, then its letters in order."""
    if (at := name.find(query)) >= 0:
        at_a_word = at == 0 or not name[at - 1].isalnum()
        return 3000 * (name == query) + 1000 * (1 + (at == 0)) + 500 * at_a_word + 1 / len(name), range(
            at, at + len(query)
        )
    if any(name.count(letter) > _MOST_REPEATS for letter in query):
        return float(all(word in name for word in query.split())), ()
    return fuzzy.match(query, name)


class Picker(CommandPalette):
    CSS_PATH = "styles.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "escape", priority=True),
        Binding("pagedown", "skip(10)"),
        Binding("pageup", "skip(-10)"),
        Binding("tab,ctrl+n", "cursor_down"),
        Binding("shift+tab,ctrl+p", "command_list('cursor_up')"),
    ]

    def __init__(
        self,
        placeholder: str,
        options: Sequence[Option],
        more: Callable[[str], Awaitable[Sequence[Option]]] | None = None,
    ) -> None:
        """`more` gives further options for what has been typed."""
        super().__init__([_Options], placeholder=placeholder)
        self.options, self.more = options, more
        self._lone_q: Timer | None = None

    def on_mount(self) -> None:
        self.query_one(SearchIcon).icon = "›"
        self.query_one(CommandInput).cursor_blink = False

    @property
    def holds_keys(self) -> bool:
        return any(worker.node is self for worker in self.workers)

    def action_skip(self, by: int) -> None:
        """Textual's own paging raises in a list that has not been drawn yet."""
        if (options := self.query_one(CommandList)).highlighted is not None:
            options.highlighted = max(0, min(options.highlighted + by, options.option_count - 1))

    def takes(self, event: events.Key) -> bool:
        """`q` alone closes it. Where a name starts with q, that waits a moment for the rest of the word."""
        if self._lone_q:
            self._lone_q.stop()
        if event.key != "q" or self.query_one(CommandInput).value:
            return False
        if any(option.name[:1].lower() == "q" for option in self.options):
            self._lone_q = self.set_timer(_PAUSE_AFTER_Q, self._close)
            return False
        self._close()
        return True

    def _close(self) -> None:
        self.call_later(self.run_action, "escape")
