"""Make `breakpoint()` fail with advice where there is no terminal to stop on."""

import os
import re
import shlex
from collections.abc import Callable

from .values import Event


class Breakpoint(BaseException):
    """A breakpoint was reached. This is not an Exception, which `step()` would swallow."""

    __module__ = "builtins"


def advice(name: str, task: str) -> str:
    command = shlex.join(["cube-tui", "test", name, *(["--task", task] if task else []), "--pdb"])
    return f"breakpoint() has no terminal here; to stop at it, run: {command}"


def refusing(advise: Callable[[], str]) -> Callable[..., None]:
    def hook(*_: object, **__: object) -> None:
        if os.environ.get("PYTHONBREAKPOINT") != "0":
            raise Breakpoint(advise())

    return hook


def as_advice(described: Event, advised: str) -> Event:
    """Turn a breakpoint's error into advice, without our hook's frame.

    `pdb.set_trace()` bypasses the hook, finds its input closed, and quits, so that error is turned too.
    """
    if described["type"] == "Breakpoint":
        hook = rf'  File "{re.escape(__file__)}".*\n(?:    .*\n)*'
        return {**described, "traceback": re.sub(hook, "", described["traceback"])}
    if described["type"] != "BdbQuit":
        return described
    trace = described["traceback"].replace("bdb.BdbQuit", "Breakpoint").replace("BdbQuit", "Breakpoint")
    return {**described, "type": "Breakpoint", "message": advised, "traceback": trace}
