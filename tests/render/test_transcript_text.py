"""What a model wrote, and what a tool returned, reach the reader whole."""

import random
import re

import pytest

from cube_tui import api
from cube_tui.model.episode import Episode, Failure, Status, Step
from cube_tui.render.conversation import ConversationView, Unfolding
from cube_tui.render.lines import plain_text, width_of
from cube_tui.render.markdown import markdown_lines
from cube_tui.render.steps import StepTimeline
from cube_tui.scoring.card import score_episode

PIECES = [
    "**",
    "*",
    "_",
    "__",
    "`",
    "```",
    "~~~",
    "\n",
    "\n\n",
    "\n- ",
    "\n1. ",
    "\n> ",
    "\n# ",
    "    ",
    " ",
    "<a>",
    "[x](y)",
    "\\",
    "&lt;",
]


def transcript(episode, width, everything=True):
    conversation = ConversationView(StepTimeline(episode, score_episode(episode)), Unfolding(everything))
    return [line for passage in conversation.passages() for line in conversation.lines(passage, width)]


@pytest.mark.parametrize("seed", range(5))
def test_markdown_loses_no_word_and_fits(seed):
    rng = random.Random(seed)
    for _ in range(200):
        text = "".join(f"{rng.choice(PIECES)}{f'w{number}' * (rng.random() < 0.7)}" for number in range(25))
        lines = list(markdown_lines(text, 200))
        fence_labels = re.findall(r"w\d+", " ".join(re.findall(r"(?:```|~~~).*", text)))
        assert set(re.findall(r"w\d+", text)) - set(fence_labels) <= set(re.findall(r"w\d+", plain_text(lines))), text
        assert all(width_of(line.spans) <= 40 for line in markdown_lines(text, 40)), text


def test_what_only_looks_like_markup_stays():
    text = "**So** 2**3 + 4**2 in __init__, a*b*c, <answer>7</answer>, [a](b), C:\\_x &amp;"
    assert plain_text(markdown_lines(text, 200)) == text.replace("**So**", "So")


def test_a_table_is_set_in_columns():
    assert plain_text(markdown_lines("| a | long |\n|---|:-:|\n| 12 | x |", 40)) == "a   long\n──  ────\n12  x"


def test_a_librarys_frames_are_folded_until_asked_for():
    files = ["/v/site-packages/a.py", "/v/site-packages/b.py", "/mine.py", "/v/site-packages/c.py"]
    trace = "".join(f'  File "{file}", line 1, in f\n    call()\n' for file in files)
    episode = Episode("e", Status.ERROR, steps=[Step("go", error=(error := Failure("E", "m", trace)))], error=error)
    folded, whole = (plain_text(transcript(episode, 80, everything)) for everything in (False, True))
    assert re.findall(r"\w+\.py|2 frames in libraries", folded) == ["2 frames in libraries", "mine.py", "c.py"]
    assert whole.count(".py") == 4


@pytest.mark.parametrize("result", ["line\n" * 9000, "x" * 40_000, [{"n": number} for number in range(3000)]])
def test_a_long_result_unfolds_whole(result):
    lines = transcript(Episode("e", Status.PASSED, steps=[Step("read", result=result)]), 80)
    text = plain_text(lines)
    assert (text.count("line"), text.count("x"), text.count('"n"')) in ((9000, 0, 0), (0, 40_000, 0), (0, 0, 3000))
    assert all(width_of(line.spans) <= 80 for line in lines)


def test_a_sub_agents_steps_nest_and_a_simulated_users_call_has_no_number():
    steps = [Step("ask"), Step("grep", sub_agent="scout"), Step("reboot", {"hard": True}, kind="message", role="user")]
    text = plain_text(transcript(Episode("e", Status.PASSED, steps=steps), 60, everything=False))
    assert re.search(r"^ +1 +ask\(\)\n\n  ↳ sub-agent scout\n  │ +2 +grep\(\)\n\nuser +reboot\(hard=true\)", text)


def test_every_formats_first_episodes_fit_a_narrow_pane(samples):
    shown = 0
    for name in ("tau2-bench", "swe-agent", "mini-swe-agent", "openhands", "anthropic-messages", "otlp", "verifiers"):
        for episode in api.read(samples / name)[:2]:
            lines = transcript(episode, 47, everything=False)
            assert max(width_of(line.spans) for line in lines) <= 47, (name, episode.id)
            shown += 1
    assert shown > 10
