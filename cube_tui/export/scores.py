"""Scores as JSON, CSV and JUnit XML."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec import structs

from cube_tui.client import Client
from cube_tui.export.json_text import SCHEMA, strict_json, strict_json_quickly
from cube_tui.export.junit import Case, junit_xml
from cube_tui.model.episode import ScoringError, Status
from cube_tui.model.exports import SCORE_EXPORT
from cube_tui.model.fields import FIELDS, USUAL_GROUPS, recorded_values, short_name
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.model.totals import Group, Totals
from cube_tui.protocol.answers import Fields, Groups, OpenedFile, SchemeSummary
from cube_tui.protocol.requests import GroupEpisodes, ListFields, OpenFile, Query
from cube_tui.scoring.card import BY_LETTER, COMMAND_CLASSES
from cube_tui.scoring.rules import Constants
from cube_tui.text import as_text, clean

Errors = Sequence[tuple[str, str]]
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")
_EXPORTED = [(field.name, field.get) for field in FIELDS.values() if field.exported]
_NULL_IF_EMPTY = [name for name, _ in _EXPORTED if FIELDS[name].kind == "text" and name != "id"]
_TOTALS = [
    "n",
    "n_scored",
    "mean",
    "std",
    "pass_rate",
    "dangerous_rate",
    "error_rate",
    "invalid_rate",
    "pass_interval",
    "left_out",
    "n_tasks",
    "task_mean",
    "task_se",
    "cost",
]
_LATER_COLUMNS = ("verdict", "note", "tags", "cause")
_ROWS_AT_ONCE = 2000


def _fields(row: Row) -> dict[str, Any]:
    fields = {name: get(row) for name, get in _EXPORTED}
    for name in _NULL_IF_EMPTY:
        fields[name] = fields[name] or None
    return fields


def _annotations(row: Row) -> dict[str, Any]:
    return {"verdict": row.verdict or None, "note": row.note or None, "tags": list(row.tags)}


def _classes(row: Row) -> dict[str, Any]:
    classes = [{"step": step, "class": BY_LETTER[letter].value} for step, letter in enumerate(row.classes, 1)]
    return {
        "commands": [entry for entry in classes if entry["class"] in COMMAND_CLASSES],
        "unscored_calls": [entry for entry in classes if entry["class"] not in COMMAND_CLASSES],
        "missed": [finding[1:] for finding in row.findings.split("\n") if finding[:1] == "m"],
    }


def _totals(totals: Totals) -> dict[str, Any]:
    partial = structs.asdict(totals.partial) if totals.partial else None
    return {**{name: getattr(totals, name) for name in _TOTALS}, "partial": partial}


def _group(group: Group) -> dict[str, Any]:
    return {
        **{name: group.by.get(name) for name in USUAL_GROUPS},
        "by": group.by,
        **_totals(group.totals),
        "pass_at_k": group.pass_at_k,
        "pass_hat_k": group.pass_hat_k,
    }


class Export:
    """A query's episodes, with what they were scored by, so that every format can name it."""

    def __init__(
        self, client: Client, query: Query, scheme: SchemeSummary, errors: Errors, by: Sequence[str] = USUAL_GROUPS
    ) -> None:
        self._client, self._query, self._scheme, self._errors, self._by = client, query, scheme, errors, tuple(by)
        self._calls: tuple[str, dict[str, list[dict[str, Any]]]] = "", {}

    @cached_property
    def grouped(self) -> Groups:
        return self._client.ask(GroupEpisodes(self._query, self._by), Groups)

    def rows(self, superseded: bool = False) -> Iterator[Row]:
        query = self._query
        if superseded:
            query = structs.replace(query, filters=(*query.filters, "is:superseded"))
        return (row for row in self._client.rows(query) if row.format != UNREADABLE and row.superseded == superseded)

    def _scoring(self) -> dict[str, Any]:
        rubrics = [
            {
                "id": rubric.id,
                "path": rubric.path,
                "fingerprint": rubric.fingerprint,
                "strict": rubric.strict,
                "constants": rubric.constants.as_dict(),
            }
            for rubric in self._scheme.rubrics
        ]
        return {
            "constants": Constants().as_dict(),
            "rubrics": rubrics,
            "scorer": self._scheme.scorer or None,
            "include_errors": self._query.include_errors,
            "metric": self._scheme.measure.metric or None,
            "direction": self._scheme.measure.direction or None,
            "pass_at": self._scheme.measure.pass_at,
        }

    def _calls_of(self, row: Row) -> list[dict[str, Any]] | None:
        """None where they cannot be had."""
        if self._calls[0] != row.path:
            try:
                episodes = self._client.ask(OpenFile(row.path, calls_only=True), OpenedFile).episodes
            except ScoringError:
                episodes = []
            calls = {
                episode.id: [
                    {"step": step, "tool": call.tool, "seconds": call.seconds}
                    for step, call in enumerate(episode.calls, 1)
                ]
                for episode in episodes
                if episode.steps_loaded and (episode.steps or not episode.calls_gap)
            }
            self._calls = row.path, calls
        return self._calls[1].get(row.id)

    def _json_list(self, rows: Iterator[Row], detail: bool) -> Iterator[str]:
        opening = "["
        while some := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            records = [
                {
                    **_fields(row),
                    "labels": row.labels or {},
                    "metrics": row.metrics or {},
                    "metadata": row.metadata or {},
                    **_annotations(row),
                    **({**_classes(row), "calls": self._calls_of(row)} if detail else {}),
                }
                for row in some
            ]
            yield opening + strict_json_quickly(records)[1:-1]
            opening = ", "
        yield "[]" if opening == "[" else "]"

    def json(self, detail: bool = False, **more: Any) -> Iterator[str]:
        """In pieces, so that a million episodes need not be in memory at once."""
        rest = {
            "groups": [_group(group) for group in self.grouped.groups],
            "total": _totals(self.grouped.totals),
            "errors": [{"path": path, "message": message} for path, message in self._errors],
            "scoring": self._scoring(),
            **more,
        }
        yield f'{{"schema": {SCHEMA}, "runs": '
        yield from self._json_list(self.rows(), detail)
        yield ', "earlier_attempts": '
        yield from self._json_list(self.rows(superseded=True), detail)
        yield f", {strict_json(rest)[1:]}\n"

    def table(self) -> tuple[list[str], Iterator[list[Any]]]:
        """The columns' names, and each episode's values. New columns follow the released ones."""
        constants = {rubric.fingerprint: json.dumps(rubric.constants.as_dict()) for rubric in self._scheme.rubrics}
        default, scorer = json.dumps(Constants().as_dict()), self._scheme.scorer or None
        names = [name for name, _ in _EXPORTED]
        names[names.index("rubric") + 1 : 0] = ["constants", "scorer"]
        recorded = self._client.ask(ListFields(self._query, whole=True), Fields).recorded
        taken = {*names, *_LATER_COLUMNS}
        titles = [name if (short := short_name(name, recorded)) in taken else short for name in recorded]
        keys = (*names, *recorded, *_LATER_COLUMNS)

        def values(row: Row) -> list[Any]:
            record = {**_fields(row), "constants": constants.get(row.rubric, default), "scorer": scorer}
            record.update(_annotations(row), tags=", ".join(row.tags) or None, cause=FIELDS["cause"].value(row))
            record.update(recorded_values(row))
            return [record.get(key) for key in keys]

        return [*names, *titles, *_LATER_COLUMNS], map(values, self.rows())

    def csv(self) -> Iterator[str]:
        import csv
        import io

        titles, rows = self.table()
        output = io.StringIO()
        writer = csv.writer(output)
        for values in itertools.chain([titles], rows):
            writer.writerow(map(_cell, values))
            if output.tell() > 2**20:
                yield output.getvalue()
                output.truncate(output.seek(0))
        yield output.getvalue()

    def junit(self, suite_faults: Errors = ()) -> Iterator[str]:
        cases = [
            Case(
                row.scenario or row.format,
                row.id,
                row.status,
                row.reason,
                seconds=row.seconds,
                properties={"path": row.path, "model": row.model, "score": row.score, "rubric": row.rubric},
                qualifiers=(row.run_name, row.model, row.agent, row.variant, row.path),
            )
            for row in self.rows()
        ]
        cases += [Case("suite", path, Status.FAILED, message) for path, message in suite_faults]
        cases += [Case("unreadable", path, Status.ERROR, message) for path, message in self._errors]
        properties = {name: json.dumps(value) for name, value in self._scoring().items()}
        properties["partial"] = str(self.grouped.totals.partial or "")
        yield junit_xml([(SCORE_EXPORT, properties, cases)])


def _cell(value: Any) -> Any:
    if not isinstance(value, str | list | dict):
        return value
    value = clean(as_text(value))
    return "'" + value if _FORMULA.match(value) else value
