"""Leaving out what the terminal shows already must never change what it shows."""

import random

import pyte
import pytest

from cube_tui.ui.screen_diff import ScreenDiff

STYLES = ["", "1", "2;39;49", "7;31", "1;38;2;1;2;3;48;2;38;5;4", "38;2;9;9;9;48;2;38;5;4", "38;5;48;104", "96;42"]
WORDS = ["a", "ab", "passed", "pass", " ", "    ", "✓", "■□", "界", "日本"]


def looks(screen):
    """The ink of a blank cannot be seen."""
    rows = ((screen.buffer[y][x] for x in range(screen.columns)) for y in range(screen.lines))
    return [[cell if cell.data != " " or cell.reverse else cell.bg for cell in row] for row in rows]


@pytest.mark.parametrize("seed", range(5))
def test_a_terminal_ends_up_the_same_for_fewer_bytes(seed):
    rng, diff = random.Random(seed), ScreenDiff()
    screens = pyte.Screen(60, 4), pyte.Screen(60, 4)
    streams, sent = [pyte.Stream(screen) for screen in screens], [0, 0]
    rows = [[(rng.choice(STYLES), rng.choice(WORDS)) for _ in range(8)] for _ in range(4)]
    for _ in range(200):
        rng.choice(rows)[rng.randrange(8)] = rng.choice(STYLES), rng.choice(WORDS)
        lines = ("".join(f"\x1b[{style}m{word}\x1b[0m" if style else word for style, word in row) for row in rows)
        paint = "".join(f"\x1b[{y};1H{line}{' ' * 10}" for y, line in enumerate(lines, 1))
        for side, data in enumerate((paint, diff.shorten(paint))):
            streams[side].feed(data)
            sent[side] += len(data)
        assert looks(screens[0]) == looks(screens[1])
    assert sent[1] < sent[0] / 2


def test_other_sequences_pass_as_they_are():
    for data in ("\x1b]52;c;YQ==\a", "\x1b[?25l", "\a", "text with no place"):
        assert ScreenDiff().shorten(data) == data
