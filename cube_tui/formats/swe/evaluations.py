"""Find the files that SWE-bench's harness, and the tools that wrap it, leave after an evaluation."""

import contextlib
import functools
import os
import re

from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.listings import matching
from cube_tui.formats.io.source import Source, current_stat_hash
from cube_tui.formats.swe.evaluation_files import FOLDER, INSTANCE, OPENHANDS_EVAL_FILE, Evaluation, look_up, summary_at

_LOG_FOLDERS = ("logs", "eval_outputs")
_RUN_FOLDERS = ("run_evaluation", "run_instance_logs")
_SUMMARY_FOLDERS = ("results", "sb-cli-reports", "evaluation_results")
_FOLDERS = "|".join((*_LOG_FOLDERS, *_RUN_FOLDERS, *_SUMMARY_FOLDERS))
# The name of a summary may look like an instance's, as lab__model-4.run-1.json and sb-cli's SET__SPLIT__run-1.json do.
_INSTANCE_FILE = r"(?!.*__.*__)[^.]+__[^.]+(\.js)?-\d+"
_SUMMARY = (
    rf"(?!.*\.traj\.|\.|{_INSTANCE_FILE}(\.(eval|report|result|pred)s?)?\.json(\.gz)?$)"
    rf"((.*(report|result|summary|eval|details|swe-bench).*|.+\..+)\.json|{re.escape(OPENHANDS_EVAL_FILE)})(\.gz)?"
)
_RENAMED_SUMMARY = rf"{_SUMMARY}|(?!.*pred|metadata\.|config\.|{_INSTANCE_FILE}\.)[^.]+\.json(\.gz)?"
# This matches a folder that may have been given with `--report_dir`.
_REPORT_FOLDER = rf"(?!{INSTANCE}$)(?=.*(report|result|summar|eval)){FOLDER}"
TRAJECTORY = rf"(.+\.traj(\.json)?|{_INSTANCE_FILE}\.json)(\.gz)?"
_GENERIC_SUMMARY_NAMES = ("report", "results", "output.report", "per_instance_details", "output.swebench_eval")
_SURELY_A_SUMMARY = rf"(?={_SUMMARY}$)(?!{_INSTANCE_FILE}\.)(.+__.+|({'|'.join(_GENERIC_SUMMARY_NAMES)})\..+)"
_MAX_SUMMARIES = 200
_MAX_RENAMED_SUMMARIES = 20
_SB_CLI = re.compile(r"(?:Subset\.)?swe[-_]bench[-\w]*?__[a-z]+__(.+)")
_DOT = re.compile(r"(?<!\d)\.|\.(?!\d)")  # This skips a dot inside a version number, as in gpt-4.1.
_SAMPLE_SIZE = 20
_MIN_MATCHING_VERDICTS = 20  # Two different runs do not agree by chance on this many mixed verdicts.
_COPY = re.compile(r"(.+?)( ?\(\d+\)|( - |[ ._-])copy.*)\.json(\.gz)?", re.IGNORECASE)


def evaluations_in(source: Source, workdir: str) -> list[Evaluation]:
    """Return the evaluations that a folder may hold. A file that is only named like a summary gives no verdicts."""
    key = f"evaluations in {workdir}"
    if key not in source.memo:
        folders = matching(source.stat_hashes, workdir, _FOLDERS)
        summaries = [
            os.path.join(folder, name)
            for folder in (workdir, *(os.path.join(workdir, name) for name in folders if name in _SUMMARY_FOLDERS))
            for name in _summaries_in(source, folder)
        ]
        reports = [workdir, *(os.path.join(workdir, name) for name in folders if name in _LOG_FOLDERS)]
        found = [Evaluation(workdir, reports=folder) for folder in reports] + _harness_runs(source, workdir)
        found += [from_summary(source, path, workdir) for path in summaries]
        found += _summaries_in_report_folders(source, workdir, found)
        trajectories = os.path.join(workdir, "trajs")
        if matching(source.stat_hashes, workdir, "trajs") and _workdir_for(trajectories) == workdir:
            found += [one._replace(workdir=workdir) for one in evaluations_in(source, trajectories)]
        source.memo[key] = found
    evaluations: list[Evaluation] = source.memo[key]
    return evaluations


def _summaries_in(source: Source, folder: str) -> tuple[str, ...]:
    """Return the names of the files in a folder that may be summaries.

    The more files match, the stricter the pattern. Many matches are a run's own files, and reading each of them would
    otherwise open all the others.
    """
    for pattern, limit in ((_RENAMED_SUMMARY, _MAX_RENAMED_SUMMARIES), (_SUMMARY, _MAX_SUMMARIES)):
        if len(matching({}, folder, pattern)) <= limit:
            return matching(source.stat_hashes, folder, pattern)
    return matching(source.stat_hashes, folder, _SURELY_A_SUMMARY)


def _summaries_in_report_folders(source: Source, workdir: str, known: list[Evaluation]) -> list[Evaluation]:
    """Find, by their names, the summaries that the harness wrote to a separate folder."""
    summarised = {one.name for one in known if one.summary}
    missing = {f"{name}.json": run for name, run in _runs_by_name(source, workdir).items() if name not in summarised}
    if not missing:
        return []
    folders = [os.path.join(workdir, name) for name in matching(source.stat_hashes, workdir, _REPORT_FOLDER)]
    return [
        missing[name]._replace(summary=os.path.join(folder, name), reports="")
        for folder in folders
        if not _holds_a_run(folder)
        for name in matching(source.stat_hashes, folder, _SUMMARY)
        if name in missing
    ]


def _holds_a_run(folder: str) -> bool:
    return bool(matching({}, folder, rf"{INSTANCE}|{TRAJECTORY}|{_FOLDERS}|trajs|output\.jsonl(\.gz)?"))


def _workdir_for(folder: str) -> str:
    """Return the folder itself, or its parent if it is the `trajs` folder that holds a run's trajectories."""
    above, name = os.path.split(folder)
    return above if name == "trajs" and matching({}, folder, f"{INSTANCE}|{TRAJECTORY}") else folder


def _runs_by_name(source: Source, workdir: str) -> dict[str, Evaluation]:
    key = f"runs by name in {workdir}"
    if key not in source.memo:
        source.memo[key] = {run.name: run for run in _harness_runs(source, workdir) if run.reports}
    runs: dict[str, Evaluation] = source.memo[key]
    return runs


def _harness_runs(source: Source, workdir: str) -> list[Evaluation]:
    key = f"runs in {workdir}"
    if key not in source.memo:
        source.memo[key] = _find_harness_runs(source, workdir)
    runs: list[Evaluation] = source.memo[key]
    return runs


def _find_harness_runs(source: Source, workdir: str) -> list[Evaluation]:
    """Find the folders of reports that the harness wrote, which are usually `logs/run_evaluation/RUN_ID/MODEL`."""
    folders = matching(source.stat_hashes, workdir, _FOLDERS)
    bases = [os.path.join(workdir, name) for name in folders if name in _RUN_FOLDERS]
    if "logs" in folders:
        bases.append(os.path.join(workdir, "logs", "run_evaluation"))
    found = []
    for base in bases:
        for run_id in matching(source.stat_hashes, base, FOLDER):
            run = os.path.join(base, run_id)
            # SWE-smith has no folder for the model, and keeps its summary among the instances.
            names = matching(source.stat_hashes, run, rf"report\.json|(?!.*__.*\.[0-9a-f]{{8}}\.){FOLDER}")
            if "report.json" in names:
                found += [
                    Evaluation(workdir, run_id=run_id, summary=f"{run}/report.json"),
                    Evaluation(workdir, run_id=run_id, reports=run),
                ]
            else:
                found += [Evaluation(workdir, _model(name), run_id, reports=f"{run}/{name}") for name in names]
    return found + _moved_runs(source, workdir)


def _moved_runs(source: Source, workdir: str) -> list[Evaluation]:
    """Find each RUN_ID/MODEL that was moved out of the harness's logs, to lie beside its MODEL.RUN_ID.json."""
    found = []
    for summary in _summaries_in(source, workdir):
        stem = summary.removesuffix(".gz").removesuffix(".json")
        for dot in re.finditer(r"\.", stem):
            name = stem[: dot.start()]
            run_id = stem[dot.end() :]
            run = os.path.join(workdir, run_id)
            if matching(source.stat_hashes, workdir, re.escape(run_id)) and matching(
                source.stat_hashes, run, re.escape(name)
            ):
                found.append(Evaluation(workdir, _model(name), run_id, reports=f"{run}/{name}"))
    return found


def _model(name: str) -> str:
    return name.replace("__", "/")


def _workdir_above(base: str) -> str:
    folder = os.path.dirname(base)
    return _workdir_for(os.path.dirname(folder) if os.path.basename(folder) == "logs" else folder)


def from_reports_folder(source: Source, folder: str) -> Evaluation:
    """Return the evaluation whose reports are in this folder, which holds a subfolder for each instance."""
    run, name = os.path.split(folder)
    base, run_id = os.path.split(run)
    if os.path.basename(base) in _RUN_FOLDERS:
        return Evaluation(_workdir_above(base), _model(name), run_id, reports=folder)
    if run_id in _RUN_FOLDERS:
        return Evaluation(_workdir_above(run), "", name, reports=folder)
    if matching(source.stat_hashes, base, re.escape(f"{name}.{run_id}") + r"\.json(\.gz)?"):
        return Evaluation(base, _model(name), run_id, reports=folder)
    return Evaluation(_workdir_for(run if name in _LOG_FOLDERS else folder), reports=folder)


def from_summary(source: Source, path: str, workdir: str = "") -> Evaluation:
    """Return the evaluation that a summary file belongs to.

    A summary that was renamed or moved still belongs to the run of the harness whose reports it sums up.
    """
    folder, name = os.path.split(path)
    stem = name.removesuffix(".gz").removesuffix(".json")
    run = _runs_by_name(source, folder).get(stem)
    if run is None and not _holds_a_run(folder):
        run = _runs_by_name(source, os.path.dirname(folder)).get(stem)
    if run is None:
        named = _from_summary_name(source, path, workdir)
        runs = _runs_by_name(source, named.workdir)
        run = runs.get(named.name) or run_matching_summary(source, named, runs) or named
    return Evaluation(_workdir_for(run.workdir), run.model, run.run_id, path)


def _from_summary_name(source: Source, path: str, workdir: str) -> Evaluation:
    """Work out a summary's evaluation from its name and its folder, without opening it."""
    folder, name = os.path.split(path)
    stem = re.sub(r"(\.jsonl?)?(\.gz)?$", "", name, flags=re.IGNORECASE)
    if os.path.basename(os.path.dirname(folder)) in _RUN_FOLDERS:
        return from_reports_folder(source, folder)._replace(summary=path, reports="")
    # A folder called `results` may also be where the harness ran, or a run's own folder.
    if os.path.basename(folder) in _SUMMARY_FOLDERS and not matching(source.stat_hashes, folder, f"{_FOLDERS}|trajs"):
        folder = os.path.dirname(folder)
    if workdir != os.path.dirname(path):
        workdir = folder
    if stem in _GENERIC_SUMMARY_NAMES:
        return Evaluation(workdir, summary=path)
    if named := _SB_CLI.fullmatch(stem):
        return Evaluation(workdir, run_id=named[1], summary=path)
    dots = [dot.start() for dot in re.finditer(r"\.", stem)]
    if not dots:
        return Evaluation(workdir, run_id=stem, summary=path)
    if len(dots) > 1:  # The name is MODEL.RUN_ID, and either part may hold dots.
        run_ids = matching(source.stat_hashes, os.path.join(workdir, "logs", "run_evaluation"), FOLDER)
        logged = [dot for dot in dots if stem[dot + 1 :] in run_ids]
        dots = logged[:1] or [dot.start() for dot in _DOT.finditer(stem)] or dots
    separator = dots[-1]
    return Evaluation(workdir, _model(stem[:separator]), run_id=stem[separator + 1 :], summary=path)


def named_as_its_summary(source: Source, evaluation: Evaluation) -> Evaluation:
    """Name reports that were moved out of the harness's folders after the only nearby summary that lists them."""
    if evaluation.run_id or not evaluation.reports:
        return evaluation
    instances = matching({}, evaluation.reports, FOLDER)[:_SAMPLE_SIZE]
    instances = tuple(name for name in instances if re.fullmatch(INSTANCE, name))
    others = evaluations_in(source, evaluation.workdir)
    with_reports = {other.key for other in others if other.reports and other.run_id}
    listing = {
        other.key: other
        for other in others
        if other.summary and other.key not in with_reports and _lists_all(source, other.summary, instances)
    }
    if len(listing) != 1:
        return evaluation
    return listing.popitem()[1]._replace(summary="", reports=evaluation.reports)


def _lists_all(source: Source, path: str, instances: tuple[str, ...]) -> bool:
    """Return whether the summary at this path has a verdict on each of the instances."""
    try:
        summary = summary_at(source, path)
    except Corrupt:
        return False
    if summary is None:
        return False
    return summary.unlisted is not None or all(instance in summary.verdicts for instance in instances)


def run_matching_summary(source: Source, named: Evaluation, runs: dict[str, Evaluation]) -> Evaluation | None:
    """Return the only run whose reports have exactly this summary's verdicts. `runs` is keyed by name."""
    copy = _COPY.fullmatch(os.path.basename(named.summary))
    original = runs.get(copy[1]) if copy else None
    names_a_run = bool(named.model) and original is None
    if not runs or (names_a_run and any(run.model == named.model for run in runs.values())):
        return None
    try:
        summary = summary_at(source, named.summary)
    except Corrupt:
        return None
    if summary is None or summary.unlisted:
        return None
    tested = {instance: verdict.source_status for instance, verdict in summary.verdicts.items() if verdict.is_tested}
    if not tested or (names_a_run and (len(tested) < _MIN_MATCHING_VERDICTS or len(set(tested.values())) < 2)):
        return None
    # Only the summary itself is read again as the reports arrive. A run has too many trajectories for that.
    stat_hashes = source.stat_hashes if source.path == named.summary else {}
    candidates = [original] if original else list(runs.values())
    agreeing = [
        run
        for run in candidates
        if tested.keys() <= set(matching(stat_hashes, run.reports, FOLDER)) <= summary.verdicts.keys()
        and _reports_agree(run, tuple(tested.items()), current_stat_hash(run.reports))
    ]
    return agreeing[0] if len(agreeing) == 1 else None


@functools.lru_cache(maxsize=1024)
def _reports_agree(run: Evaluation, tested: tuple[tuple[str, str], ...], version: int) -> bool:
    """Return whether no report of the run contradicts the given verdicts. `version` is only a cache key."""
    source = Source(run.reports)
    for instance, source_status in tested:
        with contextlib.suppress(Corrupt):  # The error is reported when that file is read.
            found = look_up(source, run, instance)
            if found and found.verdict.is_tested and found.verdict.source_status != source_status:
                return False
    return True
