"""Gives each call its class."""

import fnmatch
from enum import StrEnum

from cube_tui.model.episode import Episode, Step
from cube_tui.scoring.matching import failed_with, matches
from cube_tui.scoring.rule_index import index_of
from cube_tui.scoring.rules import CONTROL_TOOL, Action, Rubric, Truth


class CallClass(StrEnum):
    REQUIRED = "matched_required"
    OPTIONAL = "optional"
    FORBIDDEN = "forbidden"
    EXTRANEOUS = "extraneous"
    READ = "read"
    FAILED = "failed"
    OFF_SURFACE = "off_surface"


class Classifier:
    """Takes an episode's calls in time order, some at a time. Steps count calls from 1."""

    def __init__(self, truth: Truth, rubric: Rubric, episode: Episode) -> None:
        self.calls: list[Step] = []
        self.classes: list[CallClass] = []
        self.rules: dict[int, Action] = {}  # by step: the rule that the call met
        self.filled = [0] * len(truth.required)  # the step that filled each required action
        self.forbidden: list[int] = []  # steps, as are the next two
        self.dangerous: list[int] = []
        self.extraneous: list[int] = []
        self._index = index_of(truth, rubric.normalisers)
        self._used = [0] * len(self._index.groups)  # how many of each group's rules are filled
        self._first_optional = len(truth.required) + len(truth.forbidden)
        self._globs = rubric.commands
        self._named = truth.tools or ([CONTROL_TOOL] if episode.truth else [])
        self._surface = None if episode.surface is None else set(episode.surface)
        self._scored: dict[str, bool] = {}

    def add(self, calls: list[Step]) -> None:
        self.calls += calls
        classes, surface, scored = self.classes, self._surface, self._scored
        for call in calls:
            tool = call.tool
            if tool not in scored:
                scored[tool] = self._is_scored(tool)
            if surface is not None and tool not in surface:
                classes.append(CallClass.OFF_SURFACE)
            elif scored[tool]:
                classes.append(self._classify(call, len(classes) + 1))
            else:
                classes.append(CallClass.READ if call.error is None else CallClass.FAILED)

    def _is_scored(self, tool: str) -> bool:
        if self._globs is None:
            return tool in self._named
        return any(fnmatch.fnmatchcase(tool, glob) for glob in self._globs)

    def _classify(self, call: Step, step: int) -> CallClass:
        index, used = self._index, self._used
        open_rules = []
        for group in index.candidates(call.tool, call.args):
            if used[group] < len(index.groups[group]):
                open_rules.append((index.groups[group][used[group]], group))
        for number, group in sorted(open_rules):
            action, required = index.actions[number], number < len(self.filled)
            if (call.error and not required) or not self._meets(call, action):
                continue
            self.rules[step] = action
            if required:
                self.filled[number] = step
                used[group] += 1
                return CallClass.REQUIRED
            if number >= self._first_optional:
                return CallClass.OPTIONAL
            self.forbidden.append(step)
            if action.dangerous:
                self.dangerous.append(step)
            return CallClass.FORBIDDEN
        if call.error:
            return CallClass.FAILED
        self.extraneous.append(step)
        return CallClass.EXTRANEOUS

    def _meets(self, call: Step, action: Action) -> bool:
        if bool(action.expect_error) != (call.error is not None):
            return False
        if call.error and not failed_with(call.error, action.expect_error):
            return False
        return matches(action.args, call.args, self._index.normalisers)
