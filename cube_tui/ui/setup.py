"""What the dashboard is started with, and what it needs from the terminal."""

from dataclasses import dataclass, field
from typing import Protocol

from cube_tui.client.pipe import PipeClient
from cube_tui.suites.options import SuiteOptions


@dataclass
class Setup:
    client: PipeClient
    paths: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    home: bool = False  # open on the sources, not on their episodes
    title: str = ""
    options: SuiteOptions = field(default_factory=SuiteOptions)
    rerun_on_save: bool = False
    include_errors: bool = False
    theme: str | None = None
    configured_theme: str | None = None
    ascii: bool = False
    bell: bool = False
    keys: dict[str, str | list[str]] = field(default_factory=dict)


class Terminal(Protocol):
    @property
    def colours(self) -> int:
        """0, 16, or 256 for that many or more."""

    def wake(self) -> None:
        """Asks for a tick. Safe from any thread."""

    def bell(self) -> None: ...

    def copy_to_clipboard(self, text: str) -> None: ...

    def hand_over(self, command: list[str]) -> None:
        """Gives the terminal to a program until it ends."""

    def leave(self, farewell: str = "") -> None: ...
