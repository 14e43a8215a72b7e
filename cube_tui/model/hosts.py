"""Another machine: how it is reached, and how its link stands."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct


class Host(Struct, frozen=True):
    """What is left empty comes from the environment, or is the usual."""

    name: str
    ssh: str = ""
    remote: str = ""
    paths: tuple[str, ...] = ()  # watched when no path is named


class HostState(Struct, frozen=True):
    name: str
    phase: Literal["connecting", "connected", "lost"] = "connecting"
    why: str = ""  # it is lost
    advice: str = ""
    needs_answer: bool = False  # ssh has a question, which can only be put on a terminal
    heard: float | None = None  # while it is lost: when it was last heard from, if ever
    runs_folder: str = ""  # where it records its suites
    slow: bool = False  # an answer of its is overdue, and keys no longer wait for it
    behind: bool = False  # it is back, and some of its rows are still from before it was lost

    @property
    def trouble(self) -> str:
        return ". ".join(filter(None, (self.why.rstrip("."), self.advice)))


def settings_of(name: str, configured: Iterable[Host]) -> Host:
    return next((host for host in configured if host.name == name), Host(name))
