"""Where SWE-bench's harness, and the tools that wrap it, leave an evaluation's files."""

import contextlib
import functools
import os
import re
from typing import NamedTuple

from cube_tui.formats.decoding import Corrupt, CutShort, json_lines, mapping, parse_json
from cube_tui.formats.listings import matching
from cube_tui.formats.source import Source, current_stamp
from cube_tui.formats.swe import verdicts
from cube_tui.formats.swe.verdicts import Summary, Verdict

LOG = "run_instance.log"
REPORTS = ("report.json", "report.json.gz")
INSTANCE = r"[^/]+__[^/]+-\d+"
FOLDER = r"(?!.*\.(json|jsonl|gz|log|txt|md|py|yaml|traj)$)[^.].*"  # as far as a name can tell
EVALUATED_LINES = "output.swebench_eval.jsonl"  # OpenHands'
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
_BEYOND_CHANCE = 20  # two runs do not agree in so many mixed verdicts
_SB_CLI = re.compile(r"(?:Subset\.)?swe[-_]bench[-\w]*?__[a-z]+__(.+)")
_DOT = re.compile(r"(?<!\d)\.|\.(?!\d)")  # not one inside a version, as in gpt-4.1
_LOG_BYTES = 2**16
_SAMPLED = 20


class Evaluation(NamedTuple):
    """A summary, or a folder of instances' reports. Those that agree in `key` are of one run of the harness."""

    home: str  # the folder that the harness ran in, or that its files were moved to
    model: str = ""
    run_id: str = ""
    summary: str = ""
    reports: str = ""

    @property
    def key(self) -> str:
        name = ".".join(filter(None, (self.model.replace("/", "__"), self.run_id)))
        return os.path.join(self.home, name) if name else self.home

    @property
    def path(self) -> str:
        return self.summary or self.reports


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
        runs = _harness_runs(source, home, folders)
        found = [Evaluation(home, reports=folder) for folder in reports] + runs
        found += [of_summary(source, path, home) for path in summaries]
        found += _summaries_set_apart(source, home, runs, found)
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


def _summaries_set_apart(
    source: Source, home: str, runs: list[Evaluation], known: list[Evaluation]
) -> list[Evaluation]:
    """Find those that the harness wrote to a folder of their own, by their names."""
    summed_up = {one.key for one in known if one.summary}
    lacking = {f"{os.path.basename(run.key)}.json": run for run in runs if run.key not in summed_up}
    folders = [os.path.join(home, name) for name in matching(source.stamps, home, _REPORT_FOLDER)] if lacking else []
    return [
        lacking[name]._replace(summary=os.path.join(folder, name), reports="")
        for folder in folders
        for name in matching(source.stamps, folder, "|".join(map(re.escape, lacking)))
        if not _holds_a_run(folder)
    ]


def _holds_a_run(folder: str) -> bool:
    return bool(matching({}, folder, rf"{INSTANCE}|{TRAJECTORY}|{_FOLDERS}|trajs|output\.jsonl(\.gz)?"))


def _home(folder: str) -> str:
    """A run's trajectories may lie in `trajs`, and what lies with them is the run's."""
    above, name = os.path.split(folder)
    return above if name == "trajs" and matching({}, folder, f"{INSTANCE}|{TRAJECTORY}") else folder


def _harness_runs(source: Source, home: str, folders: tuple[str, ...]) -> list[Evaluation]:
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
    return found


def _model(name: str) -> str:
    return name.replace("__", "/")


def _home_above(base: str) -> str:
    folder = os.path.dirname(base)
    return _home(os.path.dirname(folder) if os.path.basename(folder) == "logs" else folder)


def of_reports(folder: str) -> Evaluation:
    """From the folder that holds a folder for each instance."""
    run, name = os.path.split(folder)
    base, run_id = os.path.split(run)
    if os.path.basename(base) in _RUN_FOLDERS:
        return Evaluation(_home_above(base), _model(name), run_id, reports=folder)
    if run_id in _RUN_FOLDERS:
        return Evaluation(_home_above(run), "", name, reports=folder)
    return Evaluation(_home(run if name in _LOG_FOLDERS else folder), reports=folder)


def of_summary(source: Source, path: str, home: str = "") -> Evaluation:
    """A summary that was renamed or moved is still of the harness's run whose reports it sums up."""
    named = _as_named(source, path, home)
    runs = _harness_runs(source, named.home, matching(source.stamps, named.home, _FOLDERS))
    same = [run for run in runs if run.key == named.key]
    if not (same or _holds_a_run(os.path.dirname(path))):
        above = os.path.dirname(os.path.dirname(path))
        runs_above = _harness_runs(source, above, matching(source.stamps, above, _FOLDERS))
        same = [run for run in runs_above if os.path.basename(path) == f"{os.path.basename(run.key)}.json"]
    same = same or [run for run in runs if run.reports and _sums_up(source, named, run)]
    if len(same) == 1:
        named = same[0]._replace(summary=path, reports="")
    return named._replace(home=_home(named.home))


def _sums_up(source: Source, named: Evaluation, run: Evaluation) -> bool:
    try:
        summary = summary_at(source, named.summary)
    except Corrupt:
        return False
    if summary is None or summary.unlisted:
        return False
    tested = {instance: verdict.word for instance, verdict in summary.verdicts.items() if verdict.is_tested}
    # Only the summary itself is read again as the reports arrive. A run has too many trajectories for that.
    instances = set(matching(source.stamps if source.path == named.summary else {}, run.reports, FOLDER))
    if not (tested and tested.keys() <= instances <= summary.verdicts.keys()):
        return False
    names_another = named.model and run.model.replace("/", "__") not in os.path.basename(named.summary)
    if names_another and (len(tested) < _BEYOND_CHANCE or len(set(tested.values())) < 2):
        return False
    return _reports_agree(run, tuple(tested.items()), (current_stamp(named.summary), current_stamp(run.reports)))


@functools.lru_cache(maxsize=256)
def _reports_agree(run: Evaluation, tested: tuple[tuple[str, str], ...], edition: tuple[int, int]) -> bool:
    source = Source(run.reports)
    for instance, word in tested:
        with contextlib.suppress(Corrupt):  # it is reported where it is read itself
            found = look_up(source, run, instance)
            if found and found.verdict.is_tested and found.verdict.word != word:
                return False
    return True


def _as_named(source: Source, path: str, home: str) -> Evaluation:
    folder, name = os.path.split(path)
    stem = re.sub(r"(\.jsonl?)?(\.gz)?$", "", name, flags=re.IGNORECASE)
    if os.path.basename(os.path.dirname(folder)) in _RUN_FOLDERS:
        return of_reports(folder)._replace(summary=path, reports="")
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


def summary_at(source: Source, path: str) -> Summary | None:
    """None if the file is no summary. It is parsed once for all of a run's instances."""
    if (key := f"summary at {path}") not in source.memo:
        source.memo[key] = None
        if status := source.stat(path):
            parse = _parsed_summary.__wrapped__ if source.volatile and _is_fresh(path) else _parsed_summary
            source.memo[key] = parse(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    found: Summary | Corrupt | None = source.memo[key]
    if isinstance(found, Corrupt):
        raise type(found)(str(found))
    return found


def _is_fresh(path: str) -> bool:
    probe = Source(path)
    probe.stat(path)
    return probe.volatile


@functools.lru_cache(maxsize=256)
def _parsed_summary(path: str, edition: tuple[int, int, int]) -> Summary | Corrupt | None:
    source = Source(path)
    try:
        head = source.head()
        if EVALUATED_LINES in path:
            lines = (line for _, line in json_lines(source.text()))
            return verdicts.summary_in(
                {line.get("instance_id"): mapping(line, "test_result", "report") for line in lines}
            )
        if not re.search(rb'"(\w*resolved\w*|\w+_ids|submitted_instances|no_generation|generated)"', head):
            return None
        root = mapping(parse_json(source.text()))
        return verdicts.summary_in(root) if verdicts.is_summary(root) or verdicts.is_by_instance(root) else None
    except Corrupt as error:
        return None if os.path.isdir(path) else error
    except OSError as error:
        return Corrupt(error.strerror)


class Found(NamedTuple):
    verdict: Verdict
    evaluation: Evaluation
    path: str

    def patch(self, source: Source) -> str | None:
        """The one that was evaluated, where the harness kept it."""
        return patch_in(source, os.path.dirname(self.path)) if self.evaluation.reports else None


def patch_in(source: Source, folder: str) -> str | None:
    path = os.path.join(folder, "patch.diff")
    try:
        return source.raw(path).decode(errors="replace") if source.stat(path) else None
    except (Corrupt, OSError):
        return None


def look_up(source: Source, evaluation: Evaluation, instance: str) -> Found | None:
    """Raises Corrupt, with the file's path, if what should hold the verdict cannot be read."""
    path = evaluation.summary or os.path.join(evaluation.reports, instance)
    try:
        if evaluation.summary:
            summary = summary_at(source, path)
            verdict = summary and summary.verdicts.get(instance, summary.unlisted)
            return Found(verdict, evaluation, path) if verdict else None
        names = matching(source.stamps, path, "|".join(map(re.escape, (*REPORTS, LOG))))
        if not names:
            return None
        path = os.path.join(path, names[0])
        if names[0] == LOG:
            return Found(verdicts.verdict_in_log(source.tail(path, _LOG_BYTES)), evaluation, path)
        root = _root_of(source, path)
        report = root if verdicts.is_report(root) else root.get(instance)
        return Found(verdicts.verdict_in(report), evaluation, path) if verdicts.is_report(report) else None
    except CutShort:
        raise CutShort(f"{path} ends early") from None
    except (Corrupt, OSError) as error:
        raise Corrupt(f"{path} cannot be read: {getattr(error, 'strerror', error)}") from None


def _root_of(source: Source, path: str) -> dict[str, object]:
    if not (text := source.text(path)).strip():
        raise CutShort("it is empty")
    return mapping(parse_json(text))
