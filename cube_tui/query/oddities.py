"""This module finds the odd episodes that can be told from their rows, without reading a transcript."""

import re

import numpy as np

from cube_tui.model.episode import Status
from cube_tui.query.scope import QueryScope
from cube_tui.store.arrays import Array, Mask, combine_codes
from cube_tui.store.frame import Frame
from cube_tui.store.values import LABELS

# A tool that has no label for it uses one of these statuses when an episode runs out of steps, tokens, money or time.
_LIMIT_STATUS = re.compile(r"max_(steps|turns|tokens|total|output)|budget_|too_many_errors|prompt_too_long", re.I)
_LIMIT_LABELS = {"limit", "truncated"}


def stopped_at_a_limit(frame: Frame) -> Mask:
    labelled = frame.where(LABELS, lambda text: _LIMIT_LABELS.intersection(text.split("\n")), cache_key=_LIMIT_STATUS)
    return labelled | frame.where("source_status", _LIMIT_STATUS.match, cache_key=_LIMIT_STATUS)


def trial_groups(frame: Frame) -> tuple[Array, int]:
    """Return a number for each row that the trials of one task by one model and agent share, and how many there are."""
    agents = frame.agents
    return combine_codes(*frame.tasks, agents, int(agents.max(initial=0)) + 1)


def with_mixed_results(scope: QueryScope) -> Mask:
    """Return the episodes of the tasks that one model and agent both passes and fails. An error is neither."""
    frame = scope.frame
    groups, size = trial_groups(frame)
    passed, failed = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
    passed[groups[scope.counted & frame.has_status(Status.PASSED)]] = True
    failed[groups[scope.counted & frame.has_status(Status.FAILED)]] = True
    found: Mask = (passed & failed)[groups] & frame.readable
    if found.any():  # Episodes that name no task are not trials of one task.
        found &= ~(frame.equals("scenario", "") & frame.equals("task", ""))
    return found
