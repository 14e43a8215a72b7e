"""Every case in samples/field, through the command, against the EXPECTED.json beside them."""

import json
import re
from collections import Counter

import pytest


def _mean_or_warning(found, wanted):
    figures = [found["total"]["mean"], found["total"]["task_mean"]]
    figures += map(float, re.findall(r"recorded (\d+(?:\.\d+)?)", "\n".join(found["warnings"])))
    return wanted if any(figure == pytest.approx(wanted) for figure in figures) else figures


def test_every_case_gives_its_expected_value(samples, score):
    folder = samples / "field"
    cases = json.loads((folder / "EXPECTED.json").read_text())
    assert cases.keys() == {path.name for path in folder.iterdir() if path.is_dir()}
    wrong = {}
    for name, wanted in cases.items():
        rubric = ["--rubric", folder / wanted["rubric"]] if "rubric" in wanted else []
        found = score(folder / name, *rubric, code=None)
        runs, statuses = found["runs"], Counter(run["status"] for run in found["runs"])
        actual = {
            "n": found["total"]["n"],
            "n_scored": found["total"]["n_scored"],
            "mean": found["total"]["mean"],
            "passed": statuses["passed"],
            "groups": len(found["groups"]),
            "tokens": sum(run["tokens"] or 0 for run in runs),
            "cost": sum(run["cost"] or 0 for run in runs),
            "not_clean": bool(found["warnings"] or found["errors"]),
        }
        for key, value in wanted.items():
            if key == "statuses":
                actual[key] = {status: statuses[status] for status in value}
            elif key == "says":
                actual[key] = value if value in json.dumps(found) else None
            elif key == "mean_or_warning":
                actual[key] = _mean_or_warning(found, value)
            elif key == "where":
                actual[key] = [value[0], len(score(folder / name, "--where", value[0])["runs"])]
            elif key == "step_seconds":
                actual[key] = [call["seconds"] for run in runs for call in run["calls"]]
            if key not in ("why", "rubric") and actual[key] != pytest.approx(value):
                wrong[name, key] = f"{actual[key]}, not {value}: {wanted['why']}"
        if found["errors"] and "not_clean" not in wanted:
            wrong[name, "errors"] = found["errors"]
    assert wrong == {}
