"""Brings a debug module's benchmark up, and always takes it down."""

import contextlib
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from .episode import Player
from .protocol import check_benchmark


class Bench:
    def __init__(self, module: Any, config: Any, benchmark: Any) -> None:
        self.module = module
        self.config = config
        self.context = getattr(benchmark, "_runtime_context", None)
        self.tasks = list(config.get_task_configs())
        check_benchmark(benchmark, len(self.tasks))

    def play(self, task_config: Any, player: Player, stand_in: Any = None) -> None:
        player.play(
            lambda: task_config.make(runtime_context=self.context),
            lambda: stand_in or self.module.make_debug_agent(task_config.task_id),
        )


@contextlib.contextmanager
def open_bench(module: Any, infra: Any, on_stage: Callable[[str], None] = lambda _: None) -> Iterator[Bench]:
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
        yield Bench(module, config, benchmark)
    finally:
        on_stage("close")
        benchmark.close()


def _close_half_made(error: BaseException) -> None:
    """`make()` drops a benchmark whose `setup()` is cut short, and with it any VM that it had started."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name == "setup" and hasattr(frame.f_locals.get("self"), "_runtime_context"):
            with contextlib.suppress(Exception):
                frame.f_locals["self"].close()
            return
