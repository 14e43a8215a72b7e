"""This module registers the questions: the tables over the episodes that a query selects, whose lines open episodes.

An entry gives a question its handler in the service, its command, its tab in the dashboard and its function in `api`.
The parts are named as "module:attribute", so that each process imports only those that it needs. The dashboard must
not import NumPy, and `--help` imports none of them.
"""

import importlib
from typing import Any, NamedTuple


class Question(NamedTuple):
    name: str  # This is the name of the command, and of the function in `api`.
    title: str  # This is the title of the tab.
    summary: str  # This is the command's line in `--help`.
    request: str  # This names a subclass of `QuestionRequest`.
    answer: str  # This names a subclass of `QuestionAnswer`.
    handler: str  # This names a function that takes `Queries` and the request, and returns the answer.
    table: str  # This names a function that takes the answer, and returns a `QuestionTable`.


QUESTIONS = [
    Question(
        name="tools",
        title="Tools",
        summary="count each tool's calls, errors and time",
        request="cube_tui.tools.messages:CountTools",
        answer="cube_tui.tools.messages:Tools",
        handler="cube_tui.tools.counting:count_tools",
        table="cube_tui.tools.table:tools_table",
    ),
]


def load(part: str) -> Any:
    """Import and return a part of a question, given its "module:attribute"."""
    module, _, attribute = part.partition(":")
    return getattr(importlib.import_module(module), attribute)
