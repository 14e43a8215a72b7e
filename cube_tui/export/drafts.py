"""A drafted rubric usually ends up in a repository, so this module keeps secrets out of it."""

from msgspec import structs

from cube_tui.export.redacting_data import redacted
from cube_tui.model.episode import Episode
from cube_tui.scoring.draft import draft_rubric
from cube_tui.text import clean


def shareable_draft(episode: Episode) -> str:
    """Draft a rubric that leaves out each argument with a secret in it, since a redacted value would match no call."""
    steps = []
    left_out: set[str] = set()
    for step in episode.steps:
        safe = redacted(step.args)
        kept = {name: value for name, value in step.args.items() if name in safe and repr(safe[name]) == repr(value)}
        left_out.update(f"{name} of {step.tool}" for name in safe if name not in kept and step.kind == "call")
        steps.append(structs.replace(step, args=kept))
    text = draft_rubric(structs.replace(episode, steps=steps))
    if left_out:
        names = clean(", ".join(sorted(left_out)))
        text += f"# Arguments that seem to hold a secret are left out, so any value matches: {names}.\n"
        text += "# With --no-redact, the draft keeps them.\n"
    return text
