"""The folder that holds a run's trajectories, and which such folder an evaluation is of."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator

from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.listings import matching
from cube_tui.formats.io.source import Source, current_stamp
from cube_tui.formats.io.values import mapping, to_str
from cube_tui.formats.swe.evaluation_files import FOLDER, INSTANCE, Evaluation, changes_in, patch_in
from cube_tui.formats.swe.evaluations import TRAJECTORY, evaluations_in

OUTPUT = r"output\.jsonl(\.gz)?"  # OpenHands keeps a whole run in it
_ENDINGS = [ending + zipped for ending in (".traj.json", ".traj", ".json") for zipped in ("", ".gz")]
_NEAR = rf"(?!{INSTANCE}$|(logs|trajs|eval_outputs|node_modules|venv|__pycache__)$){FOLDER}"
_LEVELS = 3  # SWE-agent writes to trajectories/USER/RUN
_MOST_NEAR = 2000
_SAMPLED = 20


def instance_named_by(path: str) -> str:
    return re.sub(r"(\.traj)?(\.jsonl?)?(\.gz)?$", "", os.path.basename(path), flags=re.IGNORECASE)


def is_a_name(instance: str) -> bool:
    """Whether it can stand in a path without leading elsewhere."""
    return re.fullmatch(r"[^./\0\ud800-\udfff][^/\0\ud800-\udfff]{0,199}", instance) is not None


def run_folder_of(path: str, instance: str) -> str:
    folder = os.path.dirname(path)
    for name in (instance, "trajs"):
        folder = os.path.dirname(folder) if os.path.basename(folder) == name else folder
    return folder


def trajectories_of(source: Source, run: str, instance: str) -> list[str]:
    found = []
    for base in _bases(source, run) if is_a_name(instance) else ():
        folder = os.path.join(base, instance)
        names = matching(source.stamps, folder, TRAJECTORY)
        found += [os.path.join(folder, name) for name in names if instance_named_by(name) == instance]
        with contextlib.suppress(OSError):
            found += [folder + ending for ending in _ENDINGS if source.stat(folder + ending)]
    return [path for path in found if ".traj" in os.path.basename(path)] or found


def _bases(source: Source, run: str) -> list[str]:
    return [run, *(os.path.join(run, name) for name in matching(source.stamps, run, "trajs"))]


def depend_on_all(source: Source) -> None:
    """For a file of which a run has only one. It can afford to be read again whenever the folders near it change."""
    source.memo["wide stamps"] = source.stamps


def _wide_stamps(source: Source) -> dict[str, int]:
    stamps: dict[str, int] = source.memo.get("wide stamps", {})
    return stamps


def some_trajectories(source: Source, run: str) -> Iterator[str]:
    """The first few, which tell what the run is."""
    stamps = _wide_stamps(source)
    yield from (os.path.join(run, name) for name in matching(source.stamps, run, OUTPUT))
    for base in _bases(source, run):
        yield from (os.path.join(base, name) for name in matching(stamps, base, TRAJECTORY)[:_SAMPLED])
        for instance in matching(stamps, base, INSTANCE)[:_SAMPLED]:
            folder = os.path.join(base, instance)
            yield from (os.path.join(folder, name) for name in matching(stamps, folder, TRAJECTORY))


def any_trajectory(source: Source, run: str) -> str:
    return next(some_trajectories(source, run), "")


def homes_around(run: str) -> list[str]:
    """Where the harness may have been started: the run's folder, and those just above it."""
    homes = [run]
    for _ in range(_LEVELS):
        homes.append(os.path.dirname(homes[-1]))
    return list(dict.fromkeys(homes if os.path.basename(homes[2]) == "trajectories" else homes[:-1]))


def _folders_near(source: Source, home: str) -> tuple[str, ...]:
    """Those that have `home` among their `homes_around`."""
    if (key := f"folders near {home}") not in source.memo:
        near, level = [home], [home]
        for depth in range(_LEVELS):
            if depth == _LEVELS - 1:
                level = [folder for folder in level if os.path.dirname(folder) == os.path.join(home, "trajectories")]
            stamps = _wide_stamps(source) if depth else source.stamps
            level = [os.path.join(folder, name) for folder in level for name in matching(stamps, folder, _NEAR)]
            near += (level := level[:_MOST_NEAR])
        source.memo[key] = tuple(near)
    folders: tuple[str, ...] = source.memo[key]
    return folders


def owners(source: Source, evaluation: Evaluation) -> tuple[str, ...]:
    """The runs that it may be of: those with its name, else those with its patches, else the one it lies in."""
    if (key := f"owners of {evaluation.key}") not in source.memo:
        source.memo[key] = _owners(source, evaluation) if evaluation.run_id else ()
    found: tuple[str, ...] = source.memo[key]
    return found or (evaluation.home,)


def _owners(source: Source, evaluation: Evaluation) -> tuple[str, ...]:
    near = _folders_near(source, evaluation.home)
    # SWE-agent and OpenHands give their folder's name as the model's.
    names = (evaluation.run_id, evaluation.model.replace("/", "__"))
    endings = tuple(os.sep + name for name in names if name)
    named = tuple(folder for folder in near if folder.endswith(endings) and any_trajectory(source, folder))
    if len(named) == 1:
        return named
    others = evaluations_in(source, evaluation.home)
    reports = next((other.reports for other in others if other.reports and other.key == evaluation.key), "")
    if not reports:
        return named
    runs = named or near
    if _wide_stamps(source) is source.stamps:
        runs = tuple(run for run in runs if any_trajectory(source, run))
    edition = tuple(map(current_stamp, (reports, *runs)))
    matched, awaited = _with_its_patches(reports, runs, edition)
    if any(current_stamp(path) != stamp for path, stamp in awaited.items()):
        _with_its_patches.cache_clear()
        matched, awaited = _with_its_patches(reports, runs, edition)
    if not matched:
        source.stamps.update(awaited | source.stamps)
    return matched or named


@functools.lru_cache(maxsize=256)
def _with_its_patches(
    reports: str, runs: tuple[str, ...], edition: tuple[int, ...]
) -> tuple[tuple[str, ...], dict[str, int]]:
    """Two runs often make the same patch for one instance, so many are compared.

    With the runs come the stamps of the trajectories that others lack, as they do while they are being copied.
    """
    scratch, instances = Source(reports), matching({}, reports, FOLDER)
    instances = instances[:: len(instances) // _SAMPLED + 1]
    patches = {name: patch for name in instances if (patch := patch_in(scratch, os.path.join(reports, name)))}
    matched, awaited = [], dict[str, int]()
    for run in [run for run in runs if patches and any_trajectory(scratch, run)]:
        for instance, patch in patches.items():
            probe = Source(run)
            if (submission := _submission(probe, run, instance)) is None:
                awaited |= probe.stamps
            if submission is None or changes_in(submission) != changes_in(patch):
                break
        else:
            matched.append(run)
    return tuple(matched), awaited


def _submission(source: Source, run: str, instance: str) -> str | None:
    for path in trajectories_of(source, run, instance):
        with contextlib.suppress(Corrupt, OSError):
            return to_str(mapping(source.json(path), "info").get("submission"))
    return None
