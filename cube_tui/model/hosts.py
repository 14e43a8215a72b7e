"""A host is another machine. These types say how it is reached, and how its link stands."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct


class Host(Struct, frozen=True):
    """These are a host's settings. What is left empty comes from the environment, or has its default."""

    name: str
    ssh: str = ""
    remote: str = ""
    paths: tuple[str, ...] = ()  # These are watched when no path is named.


class HostState(Struct, frozen=True):
    name: str
    phase: Literal["connecting", "connected", "lost"] = "connecting"
    why: str = ""  # This says why it is lost.
    advice: str = ""
    needs_answer: bool = False  # ssh has a question, which can only be put on a terminal.
    heard: float | None = None  # While it is lost, this is when it was last heard from, if ever.
    runs_folder: str = ""  # It records its suites here.
    slow: bool = False  # One of its answers is overdue, and keys no longer wait for it.
    behind: bool = False  # It is back, but some of its rows are still from before it was lost.

    @property
    def trouble(self) -> str:
        return ". ".join(filter(None, (self.why.rstrip("."), self.advice)))


def settings_of(name: str, configured: Iterable[Host]) -> Host:
    return next((host for host in configured if host.name == name), Host(name))
