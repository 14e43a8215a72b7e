"""What some tests need beyond cube-tui, as named by environment variables."""

import os
from pathlib import Path

import pytest


def needed(variable, what):
    value = os.environ.get(variable)
    if not value:
        (pytest.fail if os.environ.get("CUBE_TUI_TEST_EVERYTHING") else pytest.skip)(f"set {variable} to {what}")
    return Path(value)
