"""Set up a debug module's benchmark, and always close it."""

import contextlib
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from .episode import EpisodeRunner
from .protocol import check_benchmark


class OpenBenchmark:
    def __init__(self, module: Any, config: Any, benchmark: Any) -> None:
        self.module = module
        self.config = config
        self.context = getattr(benchmark, "_runtime_context", None)
        self.tasks = list(config.get_task_configs())
        check_benchmark(benchmark, len(self.tasks))

    def play(self, task_config: Any, episode: EpisodeRunner, substitute_agent: Any = None) -> None:
        episode.play(
            lambda: task_config.make(runtime_context=self.context),
            lambda: substitute_agent or self.module.make_debug_agent(task_config.task_id),
        )


@contextlib.contextmanager
def open_benchmark(
    module: Any, infra: Any, on_stage: Callable[[str], None] = lambda _: None
) -> Iterator[OpenBenchmark]:
    config = module.get_debug_benchmark()
    on_stage("install")
    config.install()
    on_stage("make")
    try:
        benchmark = config.make(infra)
    except BaseException as error:
        _close_half_made(error)
        raise
    try:
        yield OpenBenchmark(module, config, benchmark)
    finally:
        on_stage("close")
        benchmark.close()


def _close_half_made(error: BaseException) -> None:
    """Close a benchmark whose `setup()` was cut short.

    `make()` would drop it, along with any VM that it had started.
    """
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name == "setup" and hasattr(frame.f_locals.get("self"), "_runtime_context"):
            with contextlib.suppress(Exception):
                frame.f_locals["self"].close()
            return
