import base64
import io

import pytest
from PIL import Image

import recordings as make
from recordings import write


@pytest.mark.parametrize(
    ("calls", "step"),
    [
        (["!look", "spare=1", "inlet=0", "alarm=0", "look"], 4),
        (["!look", "look", "spare=1", "inlet=0", "look"], 3),
        (["look", "!look", "look"], 2),
        (["look", "look", "look"], 3),
    ],
)
async def test_enter_lands_on_the_step_that_explains_the_failure(dashboard, calls, step):
    async with dashboard(make.procedure("a.jsonl", calls, checks=[False])) as app:
        await app.press("enter")
        await app.sees(f"step {step} of {len(calls)}")


async def test_stepping_problems_tabs_and_the_next_failure(dashboard):
    (
        make.procedure("runs/a.jsonl", ["inlet=0", "relief=0", "!pump=0"]),
        make.procedure("runs/b.jsonl"),
        make.procedure("runs/c.jsonl", ["look"], checks=[False]),
    )
    async with dashboard("runs") as app:
        await app.press("s")
        await app.sees("the tank can burst", "Missed 3")
        await app.press("j", "enter")
        await app.sees("step 1 of 3", "matched required: stop the flow", "thinking 1", "10 tokens")
        await app.press("3")
        assert "1 of 4 required" in app.text
        assert "Forbidden" not in app.text
        await app.press("]")
        assert "a dangerous command" in app.text
        await app.press("e", "1")
        assert "refused: E_BUSY" in app.text
        await app.press("4")
        assert 'type: "assistant"' in app.text
        await app.press("f")
        await app.sees("leak/c", "step 1 of 1")
        await app.press("escape", "escape")
        assert "leak/c" in app.cursor_line


async def test_folding_searching_and_what_changed(dashboard):
    folder = make.harness_episode("exp", "t", calls=[])
    for number, title in enumerate(("first", "second"), 1):
        make.harness_call(folder, number, "look", contents=[{"data": {"page": {"title": title, "links": [[1], [2]]}}}])
    make.harness_call(folder, 3, "read", contents=[{"data": "filler\n" * 500 + "the Needle\n" + "filler\n" * 50}])
    async with dashboard("exp") as app:
        await app.press("enter")
        await app.sees('title: "first"')
        await app.press("enter", "j", "enter")
        assert "page: {… 2 keys}" in app.text
        await app.press("]", "2")
        assert "page.title: first → second" in app.text
        await app.press("/")
        await app.type("needle")
        await app.sees("step 3 of 3", "the Needle")


async def test_a_running_episode_is_followed_until_the_user_scrolls(dashboard):
    make.procedure("a.jsonl", ["look"] * 2, reason=None)
    async with dashboard("a.jsonl") as app:
        await app.press("enter")
        await app.sees("step 2 of 2", "following")
        make.procedure("b", ["look"] * 3, reason=None, name="a").replace("a.jsonl")
        await app.sees("step 3 of 3")
        await app.press("k")
        make.procedure("b", ["look"] * 5, reason=None, name="a").replace("a.jsonl")
        await app.sees("step 2 of 5", "3 later steps")


async def test_a_long_episode_and_a_large_observation_make_only_the_lines_in_view(dashboard):
    records = make.procedure_records(["look"] * 10_000)
    records[-2]["result"] = "word " * 1_000_000 + "THE END"
    async with dashboard(write("a.jsonl", make.lines(records))) as app:
        await app.press("enter")
        await app.sees("step 1 of 10,000")
        await app.press("G", "[")
        await app.sees("step 10,000 of 10,000", "word word")
        await app.press("tab", "G")
        await app.sees("THE END")


async def test_pictures_are_drawn_and_saved_and_other_media_named(dashboard, work):
    buffer = io.BytesIO()
    Image.new("RGB", (8, 4), "#ff0080").save(buffer, "PNG")
    contents = [
        {"data": "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()},
        {"data": "x", "_type": "cube.core.AudioContent"},
        {"data": "data:image/png;base64,AAAA"},
    ]
    make.harness_call(make.harness_episode("exp", "t", calls=[]), 1, "look", contents=contents)
    async with dashboard("exp") as app:
        await app.press("enter")
        await app.sees("[image, 8×4]", "▄▄▄▄▄▄▄▄", "[audio: cannot be played here]", "not a whole PNG")
        colours = {
            segment.style.color.name for y in range(24) for segment in app.app.canvas.lines[y] if "▄" in segment.text
        }
        assert colours == {"rgb(255,0,128)"}
        await app.press("i", "enter")
    assert (work / "t_ep0.png").read_bytes() == buffer.getvalue()


async def test_diff_with_the_best_pass_or_with_the_marked_episode(dashboard):
    (
        make.procedure("runs/a.jsonl", ["inlet=0", "pump=1"], checks=[False]),
        make.procedure("runs/b.jsonl", ["look"]),
        make.procedure("runs/c.jsonl"),
    )
    async with dashboard("runs") as app:
        await app.press("d")
        await app.sees("They part at step 2", "leak/c", "value: 1 → 0")
        await app.press("escape", "j", "space", "k", "d")
        await app.sees("They part at step 1", "leak/b")


async def test_copying_saving_and_the_report(dashboard, work):
    trace = 'Traceback (most recent call last):\n  File "x.py", line 3, in f\nE: \x1b]0;t\x07api_key=abc123'
    make.harbor_trial(
        "my job",
        "t",
        0.0,
        exception_info={"exception_type": "E", "exception_message": "m", "exception_traceback": trace},
    )
    async with dashboard("my job") as app:
        await app.press("y", "t")
        assert app.app.clipboard.startswith("Traceback")
        assert "\x1b" not in app.app.clipboard
        await app.press("y", "c")
        assert app.app.clipboard == f"cube-tui show '{work}/my job/t__x1' --episode=t__x1"
        await app.press("Y", "s", "enter", "w")
        await app.sees("save as: t__x1.md")
        await app.press("enter")
    assert "E: m" in (work / "t__x1-step.txt").read_text()
    assert "api_key=[redacted]" in (work / "t__x1.md").read_text()
