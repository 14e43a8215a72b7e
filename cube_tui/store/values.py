"""This module says how statuses, flags and recorded values are written in columns. It needs no NumPy."""

import math
from typing import Any

from cube_tui.model.episode import Status
from cube_tui.model.fields import METRIC, metric_number
from cube_tui.text import as_text

STATUSES = list(Status)
_EXACT_IN_A_FLOAT = 2**53

# A file's flags
HAS_NEEDS, HALF_WRITTEN, VOLATILE, RESUMED, HAS_ERRORS, IS_A_COPY = 1, 2, 4, 8, 16, 32
NEVER_STORED = HALF_WRITTEN | VOLATILE | RESUMED | HAS_ERRORS | IS_A_COPY
# A row's flags
IS_UNREADABLE, IS_DANGEROUS, STEPS_UNREAD = 1, 2, 4

# These columns of text are no fields of the user's. The `#` keeps them apart from those.
RUN_KEY = "#run"
ACTIVITY = "#activity"
LABELS = "#labels"  # It holds one label a line.
CLASSES = "#classes"  # It holds a letter for each class of call that the episode has.
FINDINGS = "#findings"
ARGUMENTS = "#arguments"
# These fields come from the user's annotations, and are never stored with the rows.
ANNOTATION_FIELDS = ("verdict", "note", "tag", "agreement")


def column_text(value: Any) -> str:
    """A value as a column of text holds it."""
    return "" if value is None else as_text(value).replace("\0", "\ufffd")


def column_values(name: str, value: Any) -> tuple[str, float | None]:
    """A metadata value or a metric as text, as a number, or as both: `"3"` and the grade `C` are both."""
    if isinstance(value, float) or (type(value) is int and abs(value) <= _EXACT_IN_A_FLOAT):
        return "", value if math.isfinite(value) else None
    is_numeral = isinstance(value, str) and value.lstrip("+-.")[:1].isdigit() and len(value) < 17
    return column_text(value), metric_number(value) if is_numeral or name.startswith(METRIC) else None
