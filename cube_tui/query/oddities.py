"""Which episodes are odd, as far as their rows tell."""

import re

import numpy as np

from cube_tui.model.episode import Status
from cube_tui.query.scope import Scope
from cube_tui.store.arrays import Mask, pair_up
from cube_tui.store.frame import Frame

# How tools that have no label for it say that an episode ran out of steps, tokens, money or time
_AT_A_LIMIT = re.compile(r"max_(steps|turns|tokens|total|output)|budget_|too_many_errors|prompt_too_long", re.I)
_LIMIT_LABELS = {"limit", "truncated"}


def at_a_limit(frame: Frame) -> Mask:
    return frame.gather(
        lambda segment: segment.rows.keep(
            "#limit",
            lambda: (
                segment.rows.unkept_texts("#labels").where(lambda text: _LIMIT_LABELS.intersection(text.split("\n")))
                | segment.rows.unkept_texts("source_status").where(_AT_A_LIMIT.match)
            ),
        )
    )


def mixed(scope: Scope) -> Mask:
    """The episodes of the tasks that one model and agent both passes and fails. An error is neither."""
    frame = scope.frame
    agents = frame.agents
    groups, size = pair_up(*frame.tasks, agents, int(agents.max(initial=0)) + 1)
    passed, failed = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
    passed[groups[scope.counted & frame.has_status(Status.PASSED)]] = True
    failed[groups[scope.counted & frame.has_status(Status.FAILED)]] = True
    found: Mask = (passed & failed)[groups] & frame.readable
    if found.any():  # episodes that name no task are not trials of one
        found &= ~(frame.equals("scenario", "") & frame.equals("task", ""))
    return found
