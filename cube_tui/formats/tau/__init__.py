"""tau-bench, verifiers and OpenTelemetry."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cube_tui.formats.shape import ShapeReader


def readers() -> "list[ShapeReader]":
    """In the order of asking. They are imported here, so that only a file that needs them pays for it."""
    return []
