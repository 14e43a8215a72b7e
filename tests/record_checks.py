"""Checks that every JSON format must pass. Each takes a good file of it, made in the current folder."""

import contextlib
import csv
import gzip
import io
import json
import os
import shutil
from pathlib import Path
from random import Random

import pytest

import recordings as make
from cube_tui import api
from cube_tui.cli.main import main
from cube_tui.ingest.read import FileReader, ReadJob
from cube_tui.ingest.scoring_config import ScoringFiles
from cube_tui.model.episode import Status
from cube_tui.model.row import UNREADABLE
from cube_tui.protocol.requests import Sources
from cube_tui.store.segment import row_from
from junit_schema import valid_cases
from mutations import mutate

SEEDS = range(*map(int, os.environ.get("CUBE_TUI_TEST_SEEDS", "0:1").split(":")))
MUTANTS = 20


def _refuse(constant):
    raise AssertionError(f"{constant} is not strict JSON")


def command(*arguments, codes=(0, 2)):
    """Runs in this process, as hundreds of others would be slow."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        code = main([str(argument) for argument in arguments])
    out, err = out.getvalue(), err.getvalue()
    crashes = Path(os.environ["CUBE_TUI_HOME"], "crash.log")
    assert "stopped by an unexpected" not in err, f"{arguments}\n{crashes.read_text()[-1500:]}"
    assert code in codes, err
    assert "\x1b" not in out + err
    return json.loads(out, parse_constant=_refuse) if "--json" in arguments and out else out


def check_expected(folder, layout=()):
    """Every file or folder in the EXPECTED.json of these samples."""
    for name, wanted in json.loads((folder / "EXPECTED.json").read_text()).items():
        options = [f"--layout={path}" for path in layout]
        found = command("score", folder / name, "--json", *options, codes=(0,))
        graded = [row["status"] == "passed" for row in found["runs"] if row["status"] in ("passed", "failed")]
        tools = [call.tool for call in api.read(folder / name, layout)[0].calls]
        assert tools[:3] == wanted.pop("first_tools"), name
        assert wanted == pytest.approx(
            {
                "episodes": len(found["runs"]),
                "passed": sum(graded) if graded else None,
                "mean": found["total"]["mean"],
                "tool_calls": sum(row["steps"] for row in found["runs"]),
            },
            abs=1e-6,
        ), name


class _Lister:
    def __init__(self, layout):
        sources = Sources(layouts=tuple(map(str, layout)), count_steps=True)
        self._reader = FileReader(ScoringFiles(sources).load_whole())

    def rows(self, path, data):
        path.write_bytes(data)
        blocks = self._reader.do(ReadJob([str(path.resolve())])).packed
        return [row_from(blocks.blocks[number // 64], number % 64) for number in range(blocks.rows.size)]


def check_cut_anywhere(path, layout=(), every=1):
    """Cut at any byte, it gives no pass and no score that the whole file lacks, and no error while it is fresh."""
    path, lister = Path(path), _Lister(layout)
    data = path.read_bytes()
    whole = {row.id: (row.status, row.score) for row in lister.rows(path, data)}
    assert whole
    for size in range(0, len(data), every):
        for row in lister.rows(path, data[:size]):
            assert row.format != UNREADABLE, (size, row.reason)
            if row.status is Status.PASSED or row.score is not None:
                assert (row.status, row.score) == whole.get(row.id), (size, row.id)
    path.write_bytes(data)


def _reordered(value, order):
    if isinstance(value, dict):
        return {key: _reordered(value[key], order) for key in order(value)}
    return [_reordered(item, order) for item in value] if isinstance(value, list) else value


def check_as_people_save_it(path, layout=()):
    """A byte-order mark, CRLF, UTF-16, blank lines, gzip and the order of keys change nothing."""
    path, lister = Path(path), _Lister(layout)
    text = path.read_text()
    lines = path.suffix == ".jsonl"
    values = list(map(json.loads, text.splitlines())) if lines else [json.loads(text)]

    def written(order):
        return "".join(json.dumps(_reordered(value, order), indent=None if lines else 1) + "\n" for value in values)

    def facts(data):
        rows = lister.rows(path, data)
        return [(row.format, row.status, row.score, row.steps, row.model, row.tokens, row.cost) for row in rows]

    wanted = facts(text.encode())
    assert wanted and all(format != UNREADABLE for format, *_ in wanted)
    saved = {
        **{encoding: text.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")},
        "CRLF": written(list).replace("\n", "\r\n").encode(),
        "blank lines": ("\n" + written(list).replace("\n", "\n \n")).encode(),
        "no last line break": text.rstrip().encode(),
        "gzip": gzip.compress(text.encode()),
        "gzip of UTF-16": gzip.compress(text.encode("utf-16")),
        "sorted keys": written(sorted).encode(),
        "reversed keys": written(reversed).encode(),
    }
    for how, data in saved.items():
        assert facts(data) == wanted, how
    path.write_text(text)


def check_mutants(write, seed, layout=()):
    """No damage to what `write(folder)` makes crashes a command, spoils an export, or costs the file beside it."""
    random, options = Random(seed), [f"--layout={path}" for path in layout]

    def run(*arguments):
        return command(*arguments, *options)

    write(Path("original"))
    originals = run("score", "original", "--json")["runs"]
    assert originals
    for number in range(MUTANTS):
        folder = shutil.copytree("original", Path("runs", f"mutant-{number}"))
        file = random.choice(sorted(path for path in folder.rglob("*.*") if path.is_file()))
        file.write_bytes(mutate(file.name, file.read_bytes(), random))
    make.procedure("runs/good.jsonl", scenario="sound")

    scores = run("score", "runs", "--json", "--detail", "--csv", "out.csv", "--junit", "out.xml")
    assert [(row["status"], row["score"]) for row in scores["runs"] if row["scenario"] == "sound"] == [("passed", 1)]
    assert ("sound", "good") in valid_cases(Path("out.xml").read_bytes())
    with open("out.csv", newline="", encoding="utf-8") as file:
        assert [row["status"] for row in csv.DictReader(file)] == [row["status"] for row in scores["runs"]]
    assert "sound" in run("score", "runs", "--detail")

    reported = []
    for row in {row["path"]: row for row in reversed(scores["runs"] + scores["earlier_attempts"])}.values():
        path, episode = row["path"], f"--episode={row['id']}"
        run("show", path, episode)
        run("show", path, episode, "--step", random.randint(1, row["steps"] or 1))
        reported.append(bool(run("show", path, episode, "--markdown")))
        run("diff", path, originals[0]["path"], episode, f"--episode={originals[0]['id']}")
        run("diff", path, path, episode, "--json")
    assert sum(reported) > len(reported) / 2  # or little but the error messages was tried
