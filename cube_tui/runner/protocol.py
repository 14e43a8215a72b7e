"""Hold a cube to all that `cube test` asks of its objects, so that nothing passes here and fails there.

`cube test` uses more of them than an episode needs, mostly for its log. A cube that does not import cube-standard has
none of its classes to return, and is not held to this.
"""

import sys
from typing import Any


class ProtocolError(Exception):
    """The cube lacks something that the CUBE protocol asks for."""


def uses_cube_standard() -> bool:
    return "cube.core" in sys.modules


def check_benchmark(benchmark: Any, task_count: int) -> None:
    if not uses_cube_standard():
        return
    _require(benchmark, "the benchmark", "_runtime_context")
    if task_count > 1 and not hasattr(benchmark._runtime_context, "items"):
        raise _rejected(f"the benchmark's _runtime_context is a {_kind(benchmark._runtime_context)} and not a dict")


def check_task(task: Any) -> None:
    if uses_cube_standard():
        _require(task, "the task", "metadata")
        _require(task.metadata, "the task's metadata", "id")


def check_reset(observation: Any, info: Any) -> None:
    if uses_cube_standard():
        _render(observation, "reset()")
        format(info)


def check_step(action: Any, output: Any) -> None:
    if not uses_cube_standard():
        return
    if not hasattr(action, "name"):
        raise _rejected(f"the debug agent returned a {_kind(action)} and not one Action")
    _require(output, "the result of step()", "info", "error")
    markdown = _render(output.obs, "step()")
    if not isinstance(markdown, str):
        raise _rejected(f"to_markdown() of the observation from step() returned a {_kind(markdown)} and not a str")
    try:
        format(output.reward, ".3f")
    except (TypeError, ValueError):
        raise _rejected(f"the reward is a {_kind(output.reward)} and not a number") from None
    if output.done and float(output.reward) == 1.0 and output.reward != 1.0:
        raise _rejected(f"the reward is {output.reward!r}, which is not exactly 1.0")


def _render(observation: Any, source: str) -> Any:
    if not callable(getattr(observation, "to_markdown", None)):
        raise _rejected(f"the observation from {source} is a {_kind(observation)} and not an Observation")
    try:
        return observation.to_markdown()
    except Exception as error:
        raised = f"{_kind(error)}: {error}"
        raise _rejected(f"to_markdown() of the observation from {source} raised {raised}") from error


def _require(value: Any, what: str, *attributes: str) -> None:
    if missing := [name for name in attributes if not hasattr(value, name)]:
        raise _rejected(f"{what} has no {' and no '.join(missing)}")


def _kind(value: Any) -> str:
    return type(value).__name__


def _rejected(why: str) -> ProtocolError:
    return ProtocolError(f"{why} (`cube test` fails on this too)")
