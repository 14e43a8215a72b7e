"""This module gives each run the shortest name that tells it from its neighbours."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from cube_tui.model.paths import host_of, without_host
from cube_tui.model.run import split_key

_ENDINGS = (".gz", ".json", ".jsonl", ".xml", ".eval")


class RunToName(NamedTuple):
    key: str
    given: str  # This is the name that its recording gives it, if any.
    variant: str


class _RunParts(NamedTuple):
    key: str
    path: str
    model: str
    agent: str
    variant: str
    host: str


def _stem(path: str) -> str:
    name = os.path.basename(path)
    for ending in _ENDINGS:
        name = name.removesuffix(ending)
    return name or os.path.basename(path) or path


@functools.lru_cache(maxsize=2)
def run_names(runs: tuple[RunToName, ...]) -> dict[str, str]:
    """Return the name of each run, by its key."""
    alike: dict[str, list[_RunParts]] = defaultdict(list)
    for key, given, variant in runs:
        path, model, agent = split_key(key)
        run = _RunParts(key, without_host(path), model, agent, variant, host_of(path))
        alike[given or _stem(run.path)].append(run)
    names: dict[str, str] = {}
    taken: set[str] = set()
    for name, namesakes in alike.items():
        for run, longer in _tell_hosts_apart(name, namesakes):
            names[run.key] = longer if longer not in taken else " ".join(filter(None, split_key(run.key)))
            taken.add(names[run.key])
    return names


def _with_folders(name: str, runs: list[_RunParts]) -> Callable[[_RunParts], str]:
    """Return a function that puts as many folders before the name as it takes to tell these runs' folders apart."""
    folders = {os.path.dirname(run.path) for run in runs}
    depth = 0
    while len({_last_parts(folder, depth) for folder in folders}) < len(folders):
        depth += 1
    return lambda run: "/".join([*_last_parts(os.path.dirname(run.path), depth), name])


def _last_parts(folder: str, count: int) -> tuple[str, ...]:
    return tuple(folder.split("/")[-count:]) if count else ()


def _with_file(name: str, runs: list[_RunParts]) -> Callable[[_RunParts], str]:
    files = {os.path.basename(run.path) for run in runs}
    if len(files) == 1:
        return lambda run: name
    if {_stem(file) for file in files} == {name}:
        return lambda run: os.path.basename(run.path)
    return lambda run: f"{name} {os.path.basename(run.path)}"


def _with_attribute(attribute: str) -> Callable[[str, list[_RunParts]], Callable[[_RunParts], str]]:
    def lengthen(name: str, runs: list[_RunParts]) -> Callable[[_RunParts], str]:
        differs = len({getattr(run, attribute) for run in runs}) > 1
        return lambda run: f"{name} {getattr(run, attribute)}".strip() if differs else name

    return lengthen


# Each of these takes a name and the runs that share it, and returns a function that lengthens it for one of them.
_WAYS = (_with_folders, _with_attribute("model"), _with_attribute("agent"), _with_attribute("variant"), _with_file)


def _tell_hosts_apart(name: str, runs: list[_RunParts]) -> list[tuple[_RunParts, str]]:
    by_host = defaultdict(list)
    for run in runs:
        by_host[run.host].append(run)
    return [
        (run, f"{host}:{longer}" if host and len(by_host) > 1 else longer)
        for host, its_runs in by_host.items()
        for run, longer in _tell_apart(name, its_runs, 0)
    ]


def _tell_apart(name: str, runs: list[_RunParts], way: int) -> list[tuple[_RunParts, str]]:
    """Lengthen the name in one way after another, from this one on, until no two of the runs share it."""
    if len(runs) == 1 or way == len(_WAYS):
        return [(run, name) for run in runs]
    longer = _WAYS[way](name, runs)
    alike = defaultdict(list)
    for run in runs:
        alike[longer(run)].append(run)
    return [named for name, namesakes in alike.items() for named in _tell_apart(name, namesakes, way + 1)]
