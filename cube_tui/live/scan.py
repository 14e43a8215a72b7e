"""Scores everything below some paths, once."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cube_tui.formats import registry
from cube_tui.live.cache import Cache
from cube_tui.live.grader import VANISHED, Grader, is_unchanged
from cube_tui.live.grading import Grading
from cube_tui.live.pool import Pool
from cube_tui.live.walk import Walk, real_root
from cube_tui.model.row import Reading, Row
from cube_tui.model.suite import SuiteRun
from cube_tui.scoring.rubric_files import rubric_warnings

_WORTH_A_POOL = 300


@dataclass
class Scan:
    rows: list[Row] = field(default_factory=list)
    errors: list[tuple[str, str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    suite_faults: list[tuple[str, str]] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)


def _suite_faults(suite: SuiteRun) -> list[str]:
    """What failed a run apart from its episodes."""
    faults = [f"could not start: {suite.start_error}"] if suite.start_error else []
    faults += [str(failure) for failure in suite.failures]
    return faults + [f"{name} failed" for name in suite.other_failed_checks]


def scan(
    paths: Sequence[str], grading: Grading, *, progress: Callable[[int, int], None] | None = None, cached: bool = True
) -> Scan:
    result = Scan(warnings=list(registry.installed()[1]))
    roots = {real_root(path): path for path in paths}
    result.errors += [(path, "no such file or folder") for root, path in roots.items() if not os.path.lexists(root)]
    cache = Cache.open(roots) if cached else Cache()
    try:
        readings = _read(list(roots), grading, cache, progress)
    finally:
        cache.close()
    absorbed = {path for reading in readings for path in reading.absorbs}
    for reading in sorted(readings, key=lambda reading: reading.path):
        if reading.path in absorbed:
            continue
        result.rows += reading.rows
        result.errors += [(reading.path, error) for error in reading.errors]
        faults = _suite_faults(reading.suite) if reading.suite else []
        result.suite_faults += [(reading.path, fault) for fault in faults]
        notes = [*reading.notes, *faults]
        notes += [row.reason for row in reading.rows if reading.half_written]
        result.warnings += [f"{reading.path}: {note}" for note in notes]
        if reading.passed_over and reading.path in roots:
            result.errors.append((reading.path, reading.passed_over))
        elif reading.passed_over not in ("", VANISHED):
            result.passed_over[reading.passed_over] += 1
    if not result.rows and not result.errors:
        result.errors += [(path, "no episode found") for path in roots.values()]
    result.warnings += rubric_warnings(grading.book, result.rows)
    return result


def _read(
    roots: list[str], grading: Grading, cache: Cache, progress: Callable[[int, int], None] | None
) -> list[Reading]:
    found = {path: stamp for batch in Walk().below(roots) for path, stamp in batch}
    kept = {path: reading for root in roots for some in cache.readings_below(root) for path, reading in some.items()}
    cache.forget(kept.keys() - found.keys())
    readings, waiting = [], []
    for path, stamp in found.items():
        reading = kept.get(path)
        if reading and is_unchanged(reading, stamp) and grading.is_current(reading):
            readings.append(reading)
        else:
            waiting.append(path)
    if len(waiting) < _WORTH_A_POOL and not grading.scorer:
        return readings + [reading for reading, _ in Grader(grading, cache).read_all(waiting)]
    pool = Pool(cache)
    try:
        while waiting or pool.busy:
            while waiting and pool.has_room():
                size = pool.batch_size(len(waiting))
                pool.submit(grading, waiting[-size:])
                del waiting[-size:]
            readings += pool.collect(1.0)
            if progress:
                progress(len(readings), len(found))
    finally:
        pool.abandon()
    return readings
