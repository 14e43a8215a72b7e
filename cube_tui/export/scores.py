"""Scores as JSON, CSV and JUnit XML."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from cube_tui.export.junit import Case, junit_xml
from cube_tui.model.episode import Status
from cube_tui.model.row import Row
from cube_tui.scoring.aggregate import Totals, aggregate, total
from cube_tui.scoring.card import BY_LETTER, COMMAND_CLASSES
from cube_tui.scoring.rules import Constants, RubricBook
from cube_tui.text import clean

SCHEMA = 1
Errors = Sequence[tuple[str, str]]
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]")


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_nan(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def strict_json(document: Any) -> str:
    try:
        return json.dumps(document, allow_nan=False)
    except ValueError:
        return json.dumps(_without_nan(document))


def _fields(row: Row) -> dict[str, Any]:
    return {
        "path": row.path,
        "id": row.id,
        "format": row.format,
        "scenario": row.scenario or None,
        "task": row.task or None,
        "model": row.model or None,
        "status": row.status.value,
        "source_status": row.source_status or None,
        "score": row.score,
        "coverage": row.coverage,
        "order": row.order,
        "end_state": row.end_state,
        "safety": row.safety,
        "extraneous": row.extraneous,
        "dangerous": None if row.safety is None else row.dangerous,
        "steps": row.steps,
        "seconds": row.seconds,
        "tokens": row.tokens,
        "cost": row.cost,
        "reason": row.reason or None,
        "rubric": row.rubric or None,
    }


def _detail(row: Row) -> dict[str, Any]:
    classes = [{"step": step, "class": BY_LETTER[letter].value} for step, letter in enumerate(row.classes, 1)]
    return {
        "commands": [entry for entry in classes if entry["class"] in COMMAND_CLASSES],
        "unscored_calls": [entry for entry in classes if entry["class"] not in COMMAND_CLASSES],
        "missed": [finding[1:] for finding in row.findings.split("\n") if finding[:1] == "m"],
    }


def _totals(totals: Totals) -> dict[str, Any]:
    names = (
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
    )
    return {name: getattr(totals, name) for name in names}


class Export:
    """Rows with what they were scored by, so that every format can name it."""

    def __init__(
        self, rows: list[Row], errors: Errors, book: RubricBook, scorer: str = "", include_errors: bool = False
    ) -> None:
        self.rows, self.errors, self.book = rows, errors, book
        self.scorer, self.include_errors = scorer, include_errors

    def _scoring(self) -> dict[str, Any]:
        rubrics = [
            {
                "id": rubric.id,
                "path": rubric.path,
                "fingerprint": rubric.fingerprint,
                "strict": rubric.strict,
                "constants": rubric.constants.as_dict(),
            }
            for rubric in self.book.rubrics
        ]
        return {
            "constants": Constants().as_dict(),
            "rubrics": rubrics,
            "scorer": self.scorer or None,
            "include_errors": self.include_errors,
        }

    def json(self, detail: bool = False, **more: Any) -> str:
        runs = [
            {
                **_fields(row),
                "labels": row.labels or {},
                "metrics": row.metrics or {},
                **(_detail(row) if detail else {}),
            }
            for row in self.rows
        ]
        groups = [
            {
                "scenario": group.scenario or None,
                "model": group.model or None,
                **_totals(group.totals),
                "pass_at_k": group.pass_at_k,
                "pass_hat_k": group.pass_hat_k,
            }
            for group in aggregate(self.rows, self.include_errors)
        ]
        document = {
            "schema": SCHEMA,
            "runs": runs,
            "groups": groups,
            "total": _totals(total(self.rows, self.include_errors)),
            "errors": [{"path": path, "message": message} for path, message in self.errors],
            "scoring": self._scoring(),
        }
        return strict_json({**document, **more})

    def csv(self) -> str:
        import csv
        import io

        constants = {rubric.fingerprint: json.dumps(rubric.constants.as_dict()) for rubric in self.book.rubrics}
        default = json.dumps(Constants().as_dict())
        output = io.StringIO()
        writer = csv.DictWriter(output, [*_fields(Row("", "", Status.UNSCORED)), "constants", "scorer"])
        writer.writeheader()
        for row in self.rows:
            record = {**_fields(row), "constants": constants.get(row.rubric, default), "scorer": self.scorer}
            writer.writerow({name: _cell(value) for name, value in record.items()})
        return output.getvalue()

    def junit(self, suite_faults: Errors = ()) -> str:
        cases = [
            Case(
                row.scenario or row.format,
                row.id,
                row.status,
                row.reason,
                seconds=row.seconds,
                properties={"path": row.path, "model": row.model, "score": row.score, "rubric": row.rubric},
            )
            for row in self.rows
        ]
        cases += [Case("suite", path, Status.FAILED, message) for path, message in suite_faults]
        cases += [Case("unreadable", path, Status.ERROR, message) for path, message in self.errors]
        return junit_xml(
            [("cube-tui score", {name: json.dumps(value) for name, value in self._scoring().items()}, cases)]
        )


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    value = clean(value)
    return "'" + value if _FORMULA.match(value) else value
