"""What the dashboard is started with."""

from collections.abc import Callable
from dataclasses import dataclass, field

from cube_tui.client.pipe import PipeClient
from cube_tui.suites.options import SuiteOptions


@dataclass
class Setup:
    client: PipeClient
    paths: list[str] = field(default_factory=list)
    modules: list[str] = field(default_factory=list)
    find_results: Callable[[], list[str]] | None = None  # given where the user named nothing; it may be slow
    demo: bool = False
    options: SuiteOptions = field(default_factory=SuiteOptions)
    host_runs: str = ""  # the runs folder of the host on which suites are started, if not here
    rerun_on_save: bool = False
    include_errors: bool = False
    theme: str | None = None
    configured_theme: str | None = None
    ascii: bool = False
    bell: bool = False
    keys: dict[str, str | list[str]] = field(default_factory=dict)

    @property
    def home(self) -> bool:
        """Whether to show all that can be found: cubes, recorded runs and results."""
        return self.find_results is not None
