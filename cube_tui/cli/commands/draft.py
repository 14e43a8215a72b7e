"""Write a first rubric from a good episode, for you to edit."""

import argparse

from cube_tui.cli.arguments import add_output_option, add_redaction_flag
from cube_tui.cli.output import complain
from cube_tui.cli.scoring_options import add_layout_option
from cube_tui.cli.single_episode import add_episode_arguments, ignore_configured_scoring, load_episode
from cube_tui.export import file_kinds
from cube_tui.export.drafts import shareable_draft
from cube_tui.export.files import OutputFile
from cube_tui.model.episode import Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_episode_arguments(parser)
    add_output_option(parser)
    add_layout_option(parser)
    add_redaction_flag(parser)


def run(args: argparse.Namespace) -> int:
    ignore_configured_scoring(args)  # The draft is to replace it.
    output = OutputFile(args.output or "-", file_kinds.RUBRIC, args.force)
    row, episode, *_ = load_episode(args, args.path, args.episode)
    text = shareable_draft(episode)
    if row.status is not Status.PASSED:
        complain(f"warning: {row.id} is {row.status.value}, so it may be a poor example")
    if output.is_standard_output:
        print(text, end="")
    else:
        output.write(text)
    return 0
