"""One evaluation by SWE-bench's harness, and the verdicts in its files."""

import functools
import os
import re
from typing import NamedTuple

from cube_tui.formats.io.decoding import Corrupt, CutShort, json_lines, parse_json
from cube_tui.formats.io.listings import matching
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mapping
from cube_tui.formats.swe import verdicts
from cube_tui.formats.swe.verdicts import Summary, Verdict

LOG = "run_instance.log"
REPORTS = ("report.json", "report.json.gz")
INSTANCE = r"[^/]+__[^/]+-\d+"
FOLDER = r"(?!.*\.(json|jsonl|gz|log|txt|md|py|yaml|traj)$)[^.].*"  # as far as a name can tell
EVALUATED_LINES = "output.swebench_eval.jsonl"  # OpenHands'
_LOG_BYTES = 2**16
_FILE = re.compile(r"^diff --git ", re.MULTILINE)
# OpenHands takes these out of a patch before it is evaluated.
_TAKEN_OUT = ("a/pyproject.toml ", "a/tox.ini ", "a/setup.py ")


class Evaluation(NamedTuple):
    """A summary, or a folder of instances' reports. Those that agree in `key` are of one run of the harness."""

    home: str  # the folder that the harness ran in, or that its files were moved to
    model: str = ""
    run_id: str = ""
    summary: str = ""
    reports: str = ""

    @property
    def name(self) -> str:
        """As the harness names its summary."""
        return ".".join(filter(None, (self.model.replace("/", "__"), self.run_id)))

    @property
    def key(self) -> str:
        name = self.name
        return os.path.join(self.home, name) if name else self.home

    @property
    def path(self) -> str:
        return self.summary or self.reports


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


def changes_in(patch: str) -> list[str]:
    """The lines that it adds and removes. Line endings, hashes and binary files differ between copies of one patch."""
    parts = (part for part in _FILE.split(patch) if not part.startswith(_TAKEN_OUT))
    return [line.rstrip() for part in parts for line in part.split("\n") if line.startswith(("+", "-"))]
