"""Where SWE-bench's harness, and the tools that wrap it, leave an evaluation's files."""

import contextlib
import functools
import os
import re

from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.listings import matching
from cube_tui.formats.io.source import Source, current_stamp
from cube_tui.formats.swe.evaluation_files import EVALUATED_LINES, FOLDER, INSTANCE, Evaluation, look_up, summary_at

_LOG_FOLDERS = ("logs", "eval_outputs")
_RUN_FOLDERS = ("run_evaluation", "run_instance_logs")
_SUMMARY_FOLDERS = ("results", "sb-cli-reports", "evaluation_results")
_FOLDERS = "|".join((*_LOG_FOLDERS, *_RUN_FOLDERS, *_SUMMARY_FOLDERS))
# The name of a summary may look like an instance's, as lab__model-4.run-1.json and sb-cli's SET__SPLIT__run-1.json do.
_INSTANCE_FILE = r"(?!.*__.*__)[^.]+__[^.]+(\.js)?-\d+"
_SUMMARY = (
    rf"(?!.*\.traj\.|\.|{_INSTANCE_FILE}(\.(eval|report|result|pred)s?)?\.json(\.gz)?$)"
    rf"((.*(report|result|summary|eval|details|swe-bench).*|.+\..+)\.json|{re.escape(EVALUATED_LINES)})(\.gz)?"
)
_RENAMED_SUMMARY = rf"{_SUMMARY}|(?!.*pred|metadata\.|config\.|{_INSTANCE_FILE}\.)[^.]+\.json(\.gz)?"
_REPORT_FOLDER = rf"(?!{INSTANCE}$)(?=.*(report|result|summar|eval)){FOLDER}"  # as given with --report_dir
TRAJECTORY = rf"(.+\.traj(\.json)?|{_INSTANCE_FILE}\.json)(\.gz)?"
_OF_ITS_FOLDER = ("report", "results", "output.report", "per_instance_details", "output.swebench_eval")
_SURELY_A_SUMMARY = rf"(?={_SUMMARY}$)(?!{_INSTANCE_FILE}\.)(.+__.+|({'|'.join(_OF_ITS_FOLDER)})\..+)"
_MOST_SUMMARIES = 200
_MOST_RENAMED = 20
_SB_CLI = re.compile(r"(?:Subset\.)?swe[-_]bench[-\w]*?__[a-z]+__(.+)")
_DOT = re.compile(r"(?<!\d)\.|\.(?!\d)")  # not one inside a version, as in gpt-4.1
_SAMPLED = 20
_BEYOND_CHANCE = 20  # two runs do not agree in so many mixed verdicts
_COPY = re.compile(r"(.+?)( ?\(\d+\)|( - |[ ._-])copy.*)\.json(\.gz)?", re.IGNORECASE)


def evaluations_in(source: Source, home: str) -> list[Evaluation]:
    """Those that may be there. A file that is only named like a summary gives no verdicts."""
    if (key := f"evaluations in {home}") not in source.memo:
        folders = matching(source.stamps, home, _FOLDERS)
        summaries = [
            os.path.join(folder, name)
            for folder in (home, *(os.path.join(home, name) for name in folders if name in _SUMMARY_FOLDERS))
            for name in _summaries_in(source, folder)
        ]
        reports = [home, *(os.path.join(home, name) for name in folders if name in _LOG_FOLDERS)]
        found = [Evaluation(home, reports=folder) for folder in reports] + _harness_runs(source, home)
        found += [of_summary(source, path, home) for path in summaries]
        found += _summaries_set_apart(source, home, found)
        if matching(source.stamps, home, "trajs") and _home(trajectories := os.path.join(home, "trajs")) == home:
            found += [one._replace(home=home) for one in evaluations_in(source, trajectories)]
        source.memo[key] = found
    evaluations: list[Evaluation] = source.memo[key]
    return evaluations


def _summaries_in(source: Source, folder: str) -> tuple[str, ...]:
    """Where there are many, they are a run's own files, and each would have to look into all the others."""
    for pattern, most in ((_RENAMED_SUMMARY, _MOST_RENAMED), (_SUMMARY, _MOST_SUMMARIES)):
        if len(matching({}, folder, pattern)) <= most:
            return matching(source.stamps, folder, pattern)
    return matching(source.stamps, folder, _SURELY_A_SUMMARY)


def _summaries_set_apart(source: Source, home: str, known: list[Evaluation]) -> list[Evaluation]:
    """Find those that the harness wrote to a folder of their own, by their names."""
    summed_up = {one.name for one in known if one.summary}
    lacking = {f"{name}.json": run for name, run in _runs_by_name(source, home).items() if name not in summed_up}
    if not lacking:
        return []
    folders = [os.path.join(home, name) for name in matching(source.stamps, home, _REPORT_FOLDER)]
    return [
        lacking[name]._replace(summary=os.path.join(folder, name), reports="")
        for folder in folders
        if not _holds_a_run(folder)
        for name in matching(source.stamps, folder, _SUMMARY)
        if name in lacking
    ]


def _holds_a_run(folder: str) -> bool:
    return bool(matching({}, folder, rf"{INSTANCE}|{TRAJECTORY}|{_FOLDERS}|trajs|output\.jsonl(\.gz)?"))


def _home(folder: str) -> str:
    """A run's trajectories may lie in `trajs`, and what lies with them is the run's."""
    above, name = os.path.split(folder)
    return above if name == "trajs" and matching({}, folder, f"{INSTANCE}|{TRAJECTORY}") else folder


def _runs_by_name(source: Source, home: str) -> dict[str, Evaluation]:
    if (key := f"runs by name in {home}") not in source.memo:
        source.memo[key] = {run.name: run for run in _harness_runs(source, home) if run.reports}
    runs: dict[str, Evaluation] = source.memo[key]
    return runs


def _harness_runs(source: Source, home: str) -> list[Evaluation]:
    if (key := f"runs in {home}") not in source.memo:
        source.memo[key] = _find_harness_runs(source, home)
    runs: list[Evaluation] = source.memo[key]
    return runs


def _find_harness_runs(source: Source, home: str) -> list[Evaluation]:
    folders = matching(source.stamps, home, _FOLDERS)
    bases = [os.path.join(home, name) for name in folders if name in _RUN_FOLDERS]
    found = []
    for base in bases + [os.path.join(home, "logs", "run_evaluation")] * ("logs" in folders):
        for run_id in matching(source.stamps, base, FOLDER):
            run = os.path.join(base, run_id)
            # SWE-smith has no folder for the model, and keeps its summary among the instances.
            names = matching(source.stamps, run, rf"report\.json|(?!.*__.*\.[0-9a-f]{{8}}\.){FOLDER}")
            if "report.json" in names:
                found += [Evaluation(home, "", run_id, f"{run}/report.json"), Evaluation(home, "", run_id, "", run)]
            else:
                found += [Evaluation(home, _model(name), run_id, reports=f"{run}/{name}") for name in names]
    return found + _moved_runs(source, home)


def _moved_runs(source: Source, home: str) -> list[Evaluation]:
    """Find each RUN_ID/MODEL that was moved out of the harness's logs, to lie beside its MODEL.RUN_ID.json."""
    found = []
    for summary in _summaries_in(source, home):
        stem = summary.removesuffix(".gz").removesuffix(".json")
        for dot in re.finditer(r"\.", stem):
            name, run_id = stem[: dot.start()], stem[dot.end() :]
            run = os.path.join(home, run_id)
            if matching(source.stamps, home, re.escape(run_id)) and matching(source.stamps, run, re.escape(name)):
                found.append(Evaluation(home, _model(name), run_id, reports=f"{run}/{name}"))
    return found


def _model(name: str) -> str:
    return name.replace("__", "/")


def _home_above(base: str) -> str:
    folder = os.path.dirname(base)
    return _home(os.path.dirname(folder) if os.path.basename(folder) == "logs" else folder)


def of_reports(source: Source, folder: str) -> Evaluation:
    """From the folder that holds a folder for each instance."""
    run, name = os.path.split(folder)
    base, run_id = os.path.split(run)
    if os.path.basename(base) in _RUN_FOLDERS:
        return Evaluation(_home_above(base), _model(name), run_id, reports=folder)
    if run_id in _RUN_FOLDERS:
        return Evaluation(_home_above(run), "", name, reports=folder)
    if matching(source.stamps, base, re.escape(f"{name}.{run_id}") + r"\.json(\.gz)?"):
        return Evaluation(base, _model(name), run_id, reports=folder)
    return Evaluation(_home(run if name in _LOG_FOLDERS else folder), reports=folder)


def of_summary(source: Source, path: str, home: str = "") -> Evaluation:
    """A summary that was renamed or moved is still of the harness's run whose reports it sums up."""
    folder, name = os.path.split(path)
    stem = name.removesuffix(".gz").removesuffix(".json")
    run = _runs_by_name(source, folder).get(stem)
    if run is None and not _holds_a_run(folder):
        run = _runs_by_name(source, os.path.dirname(folder)).get(stem)
    if run is None:
        named = _as_named(source, path, home)
        runs = _runs_by_name(source, named.home)
        run = runs.get(named.name) or run_summed_up(source, named, runs) or named
    return Evaluation(_home(run.home), run.model, run.run_id, path)


def _as_named(source: Source, path: str, home: str) -> Evaluation:
    folder, name = os.path.split(path)
    stem = re.sub(r"(\.jsonl?)?(\.gz)?$", "", name, flags=re.IGNORECASE)
    if os.path.basename(os.path.dirname(folder)) in _RUN_FOLDERS:
        return of_reports(source, folder)._replace(summary=path, reports="")
    # A folder called results may also be where the harness ran, or a run's own.
    if os.path.basename(folder) in _SUMMARY_FOLDERS and not matching(source.stamps, folder, f"{_FOLDERS}|trajs"):
        folder = os.path.dirname(folder)
    home = home if home == os.path.dirname(path) and home != folder else folder
    if stem in _OF_ITS_FOLDER:
        return Evaluation(home, summary=path)
    if named := _SB_CLI.fullmatch(stem):
        return Evaluation(home, "", named[1], path)
    dots = [dot.start() for dot in re.finditer(r"\.", stem)]
    if len(dots) > 1:  # MODEL.RUN_ID, and either may hold dots
        run_ids = matching(source.stamps, os.path.join(home, "logs", "run_evaluation"), FOLDER)
        logged = [dot for dot in dots if stem[dot + 1 :] in run_ids]
        dots = logged[:1] or [dot.start() for dot in _DOT.finditer(stem)] or dots
    return (
        Evaluation(home, _model(stem[: dots[-1]]), stem[dots[-1] + 1 :], path)
        if dots
        else Evaluation(home, "", stem, path)
    )


def named_as_its_summary(source: Source, evaluation: Evaluation) -> Evaluation:
    """Reports that were moved out of the harness's folders are of the one summary beside them that lists them."""
    if evaluation.run_id or not evaluation.reports:
        return evaluation
    instances = matching({}, evaluation.reports, FOLDER)[:_SAMPLED]
    instances = tuple(name for name in instances if re.fullmatch(INSTANCE, name))
    others = evaluations_in(source, evaluation.home)
    with_reports = {other.key for other in others if other.reports and other.run_id}
    listing = {
        other.key: other
        for other in others
        if other.summary and other.key not in with_reports and _lists(source, other.summary, instances)
    }
    if len(listing) != 1:
        return evaluation
    return listing.popitem()[1]._replace(summary="", reports=evaluation.reports)


def _lists(source: Source, path: str, instances: tuple[str, ...]) -> bool:
    try:
        summary = summary_at(source, path)
    except Corrupt:
        return False
    return summary is not None and (bool(summary.unlisted) or all(map(summary.verdicts.__contains__, instances)))


def run_summed_up(source: Source, named: Evaluation, runs: dict[str, Evaluation]) -> Evaluation | None:
    """Return the one of the runs, which are given by name, whose reports have just this summary's verdicts."""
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
    tested = {instance: verdict.word for instance, verdict in summary.verdicts.items() if verdict.is_tested}
    if not tested or (names_a_run and (len(tested) < _BEYOND_CHANCE or len(set(tested.values())) < 2)):
        return None
    # Only the summary itself is read again as the reports arrive. A run has too many trajectories for that.
    stamps = source.stamps if source.path == named.summary else {}
    agreeing = [
        run
        for run in ([original] if original else runs.values())
        if tested.keys() <= set(matching(stamps, run.reports, FOLDER)) <= summary.verdicts.keys()
        and _reports_agree(run, tuple(tested.items()), current_stamp(run.reports))
    ]
    return agreeing[0] if len(agreeing) == 1 else None


@functools.lru_cache(maxsize=1024)
def _reports_agree(run: Evaluation, tested: tuple[tuple[str, str], ...], edition: int) -> bool:
    source = Source(run.reports)
    for instance, word in tested:
        with contextlib.suppress(Corrupt):  # it is reported where it is read itself
            found = look_up(source, run, instance)
            if found and found.verdict.is_tested and found.verdict.word != word:
                return False
    return True
