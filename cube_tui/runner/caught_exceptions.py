"""Find the exception behind an error that `step()` returns as text. Python 3.12 reports each one as it is raised."""

import contextlib
import sys
import types
from collections.abc import Callable, Iterable

from .frames import learn_secrets
from .own_code import OwnCode
from .redaction import is_secret_name
from .values import Event, safe_text

_FREE_TOOL_IDS = (4, 3)  # The other ids are meant for debuggers, coverage and profilers.


def watch_raises(own: OwnCode, on_raise: Callable[[BaseException], None]) -> None:
    """Call `on_raise` with each exception that passes through the cube's own code."""
    monitoring = getattr(sys, "monitoring", None)

    def raised(code: types.CodeType, _: int, error: BaseException) -> None:
        with contextlib.suppress(Exception):  # An error here, such as a RecursionError, must not replace the cube's.
            if own.has(code.co_filename):
                on_raise(error)
                # The secrets are learnt now, before the message is logged.
                if any(map(is_secret_name, code.co_varnames)):
                    learn_secrets(sys._getframe(1))

    for tool in _FREE_TOOL_IDS:
        if monitoring and monitoring.get_tool(tool) is None:
            monitoring.use_tool_id(tool, "cube-tui")
            monitoring.register_callback(tool, monitoring.events.RAISE, raised)
            monitoring.set_events(tool, monitoring.events.RAISE)
            return


def exception_behind(described: Event, raised: Iterable[BaseException]) -> BaseException | None:
    """Return the latest exception with that type and message, or failing that, with either."""
    best = None
    best_match_count = 1
    for error in list(raised):
        message = safe_text(error, str)
        has_type = type(error).__name__ == described["type"]
        has_message = bool(message and message in described["message"])
        match_count = [has_type, has_message].count(True)
        if match_count >= best_match_count:
            best = error
            best_match_count = match_count
    return best
