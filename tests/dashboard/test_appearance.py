import re

import pytest
from rich.cells import cell_len

import recordings as make
from cube_tui.settings.themes import built_in_files, validated
from cube_tui.ui.keys import DEFAULT_KEYS
from recordings import write

HOSTILE = "[/bold] [@click=app.quit]x[/] \x1b[2J\x1b]0;t\x07\x1bc\x9b\u202e\r\t"
TOUR = {
    "episodes": ["j"],
    "scorecard": ["s"],
    "debugger": ["escape", "enter"],
    "raw": ["4"],
    "diff": ["d"],
    "groups": ["escape", "escape", "a"],
    "matrix": ["2"],
    "classes": ["3"],
    "causes": ["4"],
    "runs": ["5"],
    "help": ["escape", "?"],
}


async def tour(app):
    for name, keys in TOUR.items():
        await app.press(*keys)
        await app.until(
            lambda: app.app.paint() or not (app.shell.feed.loading or "Loading" in app.text or app.shell.fill_texts())
        )
        await app.settled()
        yield name, re.sub(r"ended \S+ ago", "ended lately", app.text)


@pytest.mark.parametrize("size", [(80, 24), (160, 45)], ids=["80x24", "160x45"])
async def test_snapshots(dashboard, snapshot, size, cube):
    cube()
    make.procedure("runs/leak/a.jsonl")
    make.procedure(
        "runs/leak/b.jsonl",
        ["look", "spare=1", "relief=0", "!pump=0", "inlet=0", "horn=1", "lamp=1", "fly"],
        checks=[True, False],
    )
    make.procedure("runs/leak/c.jsonl", make.FULL[:3], model="m2")
    async with dashboard("runs", size=size) as app:
        await app.sees("mine.debug" if size[0] > 80 else "")
        async for name, text in tour(app):
            assert text == snapshot(name=name)


@pytest.mark.parametrize(
    ("size", "ascii_only"), [((80, 24), False), ((80, 24), True), ((130, 30), False), ((31, 10), False)]
)
async def test_hostile_long_and_wide_text_stays_text_and_keeps_the_columns(dashboard, size, ascii_only):
    make.procedure("runs/a.jsonl", name="任务" * 40, model="模型é", scenario=HOSTILE)
    make.procedure(
        "runs/b.jsonl",
        [HOSTILE.replace("=", ""), "relief=0"],
        name=HOSTILE,
        model=HOSTILE,
        scenario=HOSTILE,
        result={HOSTILE: "界" * 99 + HOSTILE},
    )
    async with dashboard("runs", size=size, ascii=ascii_only) as app:
        async for _, text in tour(app):
            assert text.replace("\n", "").isprintable()
            assert text.isascii() or not ascii_only
            assert {cell_len(app.app.canvas.lines[y].text) for y in range(size[1])} == {size[0]}
        await app.press("escape")
        if size[0] >= 80:
            rows = [line for line in app.text.split("\n")[2:5] if " passed  " in line or " failed  " in line]
            assert len(rows) == 2
            assert len({cell_len(row[: row.index("ed  ")]) for row in rows}) == 1


def _contrast(first, second):
    def luminance(colour):
        parts = [int(colour[at : at + 2], 16) / 255 for at in (1, 3, 5)]
        red, green, blue = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    return max(luminance(first) / luminance(second), luminance(second) / luminance(first))


@pytest.mark.parametrize("name", ["dark", "light", "high-contrast", "colour-blind", "terminal"])
def test_built_in_themes_are_valid_and_readable(name):
    palette = validated(built_in_files()[name])
    grounds = [palette.pop(ground) for ground in ("background", "bar", "cursor")]
    if name != "terminal":
        assert min(_contrast(ink, ground) for ink in palette.values() for ground in grounds) >= (
            7 if name == "high-contrast" else 4.5
        )


def ground(app):
    return next(iter(app.app.canvas.lines[10])).style.bgcolor.name


async def test_a_users_theme_reloads_is_remembered_and_blocks_nothing_when_bad(dashboard, home):
    with open(built_in_files()["light"]) as file:
        light = file.read()
    (
        write(home / "themes/mine.toml", light.replace("#fcfcfa", "#111111")),
        write(home / "themes/bad.toml", light.replace("#fcfcfa", "beige")),
    )
    async with dashboard("runs") as app:
        assert "line 5: colors.background: beige is" in " ".join(app.text.split())
        await app.press("T")
        await app.type("mine")
        assert ground(app) == "#111111"
        write(home / "themes/mine.toml", light.replace("#fcfcfa", "#222222"))
        await app.until(lambda: ground(app) == "#222222")
    async with dashboard("runs") as app:
        assert ground(app) == "#222222"


async def test_keys_can_be_rebound_and_the_palette_runs_any_action(dashboard):
    async with dashboard(make.procedure("a.jsonl"), keys={"scorecard": "f", "scorcard": "x"}) as app:
        assert "did you mean scorecard?" in app.text
        await app.press("f")
        await app.sees("Matched required")
        await app.press("escape", "escape", "escape", "enter", ":")
        await app.type("totals")
        assert "1 of 1 passed" in app.text
        await app.press("?")
        assert "Matrix: the next model" in app.text


async def test_no_key_crashes_any_page_even_when_it_is_empty(dashboard, monkeypatch):
    import random

    (
        make.procedure("runs/a.jsonl", ["relief=0"]),
        write("runs/b.jsonl", ""),
        write("runs/c.xml", make.JUNIT),
        write("runs/d.xml", "<testsuite><</testsuite>"),
    )
    make.harness_episode("runs/exp", "q", "QUEUED"), write("runs/e.log", make.loop_log(["lint"]))
    keys = [
        key for name, keys in DEFAULT_KEYS.items() for key in keys[:1] if name not in ("quit", "edit_rubric", "editor")
    ]
    rng = random.Random(0)
    for path in ("runs", "nothing"):
        async with dashboard(path, size=(125, 30)) as app:
            for _ in range(1500):
                app.shell.press(rng.choice([*keys, "enter", "enter", "escape", "escape", "j"]))
                app.app.tick(), app.app.paint()
                assert len(app.app.frame.rows) == 30
