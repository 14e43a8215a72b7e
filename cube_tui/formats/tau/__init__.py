"""tau-bench, verifiers and OpenTelemetry."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cube_tui.formats.shape import ShapeReader


def readers() -> "list[ShapeReader]":
    """In the order of asking. They are imported here, so that only a file that needs them pays for it."""
    from cube_tui.formats.otlp.reader import OtlpReader
    from cube_tui.formats.tau.tau2_bench import Tau2Reader
    from cube_tui.formats.tau.tau_bench import TauReader
    from cube_tui.formats.verifiers.results import ResultsReader
    from cube_tui.formats.verifiers.traces import TracesReader

    return [TauReader(), Tau2Reader(), ResultsReader(), TracesReader(), OtlpReader()]
