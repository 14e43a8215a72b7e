"""This module describes a failure for a bug report: the command that reproduces it, and Markdown with no secrets."""

import re
import shlex
from collections.abc import Sequence

from cube_tui.export.redacting import redact
from cube_tui.export.redacting_data import redacted_episode
from cube_tui.model.episode import Episode
from cube_tui.model.row import Row
from cube_tui.model.suite import SuiteRun
from cube_tui.render.faults import error_lines
from cube_tui.render.json_tree import Folds
from cube_tui.render.lines import plain_text
from cube_tui.render.scorecard import card_lines, scorers_reason
from cube_tui.render.steps import StepTimeline
from cube_tui.scoring.card import ScoreCard
from cube_tui.scoring.diagnosis import culprit, explain
from cube_tui.text import clean_lines, score_text, shorten

_NEARBY_STEPS = 20
_MAX_CHARACTERS = 6000


def reproduce_command(
    episode: Episode, run: SuiteRun | None, rubrics: Sequence[str] = (), layouts: Sequence[str] = ()
) -> str:
    if run is None:
        words = ["show", episode.path, f"--episode={episode.id}", *(f"--rubric={path}" for path in rubrics)]
        words += [f"--layout={path}" for path in layouts]
    else:
        words = ["test", run.name, f"--task={episode.scenario}"]
        words += [
            f"--{name.replace('_', '-')}={run.settings[name]}"
            for name in ("python", "max_steps", "timeout", "infra")
            if run.settings[name]
        ]
        words += [f"--{name}" for name in ("strict", "audit") if run.settings.get(name)]
    return shlex.join(["cube-tui", *words])


def fenced(text: str) -> str:
    text = clean_lines(text)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def markdown_report(episode: Episode, card: ScoreCard, command: str, row: Row | None = None, scorer: str = "") -> str:
    """Write the report with all outside text in fences, where it cannot act as Markdown.

    The row brings a scorer's verdict.
    """
    culprit_entry = culprit(episode, card)
    verdict = row if row and scorer else card
    scorer_reason = scorers_reason(episode, card, row) if row and scorer else ""
    episode = redacted_episode(episode)
    steps = episode.steps
    timeline = StepTimeline(episode, card)
    facts = {
        "episode": episode.id,
        "scenario": episode.scenario,
        "model": episode.model,
        "status": f"{verdict.status.value}, score {score_text(verdict.score)}",
        "scorer": scorer,
        "why": scorer_reason or explain(episode, card)[0],
    }
    nearby = range(max(0, culprit_entry - _NEARBY_STEPS), min(len(steps), culprit_entry + _NEARBY_STEPS))
    own_error = steps and steps[culprit_entry].error == episode.error
    culprit_text = ""
    if steps:
        culprit_text = f"{timeline.title(culprit_entry)}\n{plain_text(timeline.step_lines(culprit_entry, Folds()))}"
    sections = {
        "Summary": "\n".join(f"{name + ':':<10}{value}" for name, value in facts.items() if value),
        "Reproduce": command,
        "Error": plain_text(error_lines(episode.error)) if episode.error and not own_error else "",
        "The step that explains it": culprit_text,
        "Steps": plain_text(timeline.line(entry, 110) for entry in nearby),
        "ScoreCard": plain_text(card_lines(episode, card)) if card.truth else "",
    }
    shown = {title: shorten(redact(text), _MAX_CHARACTERS) for title, text in sections.items() if text}
    body = "\n\n".join(f"## {title}\n\n{fenced(text)}" for title, text in shown.items())
    return f"# Episode report: {verdict.status.value}\n\n{body}\n"
