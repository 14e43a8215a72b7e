"""What the coding agents' trajectories have in common."""

import math
import re
from typing import Any, NamedTuple

from cube_tui.formats.chat.steps import raised_step
from cube_tui.formats.common.provider_errors import error_status
from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.formats.io.shape import shape_of
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import to_str
from cube_tui.formats.reader import ShapeReader
from cube_tui.formats.swe.evaluation_files import INSTANCE
from cube_tui.formats.swe.join import SCENARIO, Joined, join, run_record, take_verdict
from cube_tui.formats.swe.run_folders import run_folder_of, trajectories_of
from cube_tui.model.episode import Episode, Failure, Status, Step

NO_VERDICT = "no SWE-bench report of its run was found"


def begin_episode(agent: str, instance: str, run: str) -> Episode:
    episode = Episode(instance, Status.UNSCORED, agent, task=instance, run=run, format=agent, agent=agent)
    episode.reason = "it records no verdict"
    if re.fullmatch(INSTANCE, instance):
        episode.scenario, episode.reason = SCENARIO, NO_VERDICT
        episode.metadata["repo"] = instance.rpartition("-")[0].replace("__", "/", 1)
    return episode


def stop_at_limit(episode: Episode, limit: str) -> None:
    episode.labels["limit"] = limit
    episode.reason = f"stopped by {limit}; {episode.reason}"


def stop_with_error(episode: Episode, error: Failure, status: Status | None = None) -> None:
    episode.error, episode.status = error, status or error_status(error)
    episode.labels["exception"] = error.type
    if episode.steps_loaded:
        episode.steps.append(raised_step(error))


def exit_failure(code: Any) -> Failure | None:
    return Failure("ExitCode", to_str(code)) if code not in (None, 0, "0") else None


def at_least(total: float | None, of_steps: float | None) -> float | None:
    """Return the tool's own total, unless its steps record more."""
    if total is None or of_steps is None:
        return of_steps if total is None else total
    return total if math.isclose(total, of_steps, rel_tol=1e-6) else max(total, of_steps)


def set_aside(steps: list[Step]) -> None:
    """Keep these steps in the conversation, without their calls being counted or scored."""
    for step in steps:
        if step.kind == "call":
            step.kind = "message"


def show_patch(episode: Episode, patch: str | None) -> None:
    """Unless it is the result of the call that submitted it."""
    if patch and patch.strip() and episode.steps_loaded:
        last = next((step for step in reversed(episode.steps) if step.kind == "call"), None)
        if last is None or to_str(last.result).strip() != patch.strip():
            turn = episode.steps[-1].turn if episode.steps else 0
            episode.steps.append(Step("submission", turn=turn, kind="message", result=patch, role="environment"))


def root_of(source: Source) -> dict[str, Any]:
    """A small file was parsed to recognise it."""
    shape = shape_of(source)
    return shape.root if shape and shape.is_complete else source.json()


class Parsed(NamedTuple):
    episode: Episode  # with no verdict
    patch: str | None = None  # the one submitted, if the file says
    settings: dict[str, Any] | None = None


class TrajectoryReader(ShapeReader):
    """A format with a file for each instance."""

    def parse(self, source: Source) -> Parsed:
        raise NotImplementedError

    def begin(self, path: str, instance: str) -> Episode:
        return begin_episode(self.name, instance, run_folder_of(path, instance))

    def read(self, source: Source) -> list[Episode]:
        episode, patch, settings = self.parse(source)
        if settings:
            run_record(source, episode.run).settings = shown_settings(settings)
        take_verdict(source, episode, join_file(source, source.path, episode, patch))
        return [episode]


def join_file(source: Source, path: str, episode: Episode, patch: str | None) -> Joined:
    """A verdict is of one trajectory, so that must be the run's only one of its instance."""
    if episode.status is Status.INCOMPLETE:  # a verdict can only be of an earlier attempt
        return Joined()
    joined = join(source, episode, patch)
    if joined.verdict and (paths := trajectories_of(source, episode.run, episode.task)) != [path]:
        if rivals := [other for other in paths if other != path]:
            return Joined(doubt=f"{rivals[0]} is a trajectory of the same instance")
        return Joined(doubt=f"the file is not named after its instance, {episode.task}")
    return joined
