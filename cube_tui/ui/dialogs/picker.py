"""A picker is Textual's command palette, used for the commands and for every other list to pick from."""

from collections.abc import Awaitable, Callable, Sequence
from typing import ClassVar, NamedTuple

from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.command import CommandInput, CommandList, CommandPalette, DiscoveryHit, Hit, Hits, Provider, SearchIcon
from textual.fuzzy import FuzzySearch
from textual.timer import Timer

from cube_tui.render.lines import cells, fit
from cube_tui.text import clean
from cube_tui.ui.widgets.styled import styles_of

_WIDTH = 56
_PAUSE_AFTER_Q = 0.5
_MAX_OPTIONS = 60
_MAX_REPEATS = 8  # If a name has one letter more often than this, loose matching can take very long.
_EXACT, _ALIAS, _AT_THE_START, _AT_A_WORD, _WITHIN = 5000, 4000, 2500, 1500, 1000  # These rank the matches.


class Option(NamedTuple):
    name: str
    remark: str
    choose: Callable[[], object]
    alias: str = ""  # Typing exactly this finds the option too.
    hidden: bool = False  # Only its alias finds a hidden option.


class _OptionProvider(Provider):
    @property
    def _picker(self) -> "Picker":
        return next(screen for screen in reversed(self.app.screen_stack) if isinstance(screen, Picker))

    def _row(self, option: Option, matched: Sequence[int] = ()) -> Text:
        """Return an option's line as Rich's text, which is the one thing that the palette does not take for markup."""
        styles = styles_of(self.screen)
        remark = f" {fit(option.remark, 24).rstrip()}"
        name = fit(option.name, min(_WIDTH, self.app.size.width - 8) - cells(remark))
        text = Text.assemble(name, (remark, styles.foreground("muted")), no_wrap=True)
        for index in matched:
            text.stylize(styles.foreground("accent strong"), index, index + 1)
        return text

    async def discover(self) -> Hits:
        for option in self._picker.options[: 3 * _MAX_OPTIONS]:
            if not option.hidden:
                yield DiscoveryHit(self._row(option), option.choose, "")

    async def search(self, query: str) -> Hits:
        picker, fuzzy = self._picker, FuzzySearch()
        query = query.lower()[:_WIDTH]
        scored = [(*_match(fuzzy, query, option), option) for option in picker.options]
        scored.sort(key=lambda match: match[0], reverse=True)
        for score, matched, option in scored[:_MAX_OPTIONS]:
            if score:
                yield Hit(score, self._row(option, matched), option.choose, "")
        if picker.more:
            for option in await picker.more(picker.query_one(CommandInput).value.strip()):
                yield Hit(0, self._row(option), option.choose, "")


def _match(fuzzy: FuzzySearch, query: str, option: Option) -> tuple[float, Sequence[int]]:
    """Return how well an option matches, and which letters do. A part of its name beats its letters in order."""
    if option.hidden:
        return (_ALIAS if query == option.alias else 0), ()
    name = clean(option.name[:120]).lower()
    if query == name:
        return _EXACT, range(len(name))
    if query == option.alias:
        return _ALIAS, ()
    if query in name:
        start = name.index(query)
        rank = _WITHIN
        if start == 0:
            rank = _AT_THE_START
        elif not name[start - 1].isalnum():
            rank = _AT_A_WORD
        return rank + 1 / len(name), range(start, start + len(query))
    if option.alias.startswith(query):
        return _WITHIN, ()
    if any(name.count(letter) > _MAX_REPEATS for letter in query):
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
        super().__init__([_OptionProvider], placeholder=placeholder)
        self.options = options
        self.more = more
        self._lone_q: Timer | None = None

    def on_mount(self) -> None:
        self.query_one(SearchIcon).icon = "›"
        self.query_one(CommandInput).cursor_blink = False

    @property
    def delays_keys(self) -> bool:
        return any(worker.node is self for worker in self.workers)

    def action_skip(self, by: int) -> None:
        """Move by several options. Textual's own paging raises in a list that has not been drawn yet."""
        options = self.query_one(CommandList)
        if options.highlighted is not None:
            options.highlighted = max(0, min(options.highlighted + by, options.option_count - 1))

    def intercept_key(self, event: events.Key) -> bool:
        """Close on `q` alone, and return whether the key is used up. If a name starts with q, wait for more first."""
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
