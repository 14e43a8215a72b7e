"""Draw what a `Terminal` shows, as a terminal would."""

import functools

from PIL import Image, ImageDraw, ImageFont

from terminal import Terminal

FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSansMono.ttf"
CELL = (12, 25)
MARGIN = 12
NAMED = {"brown": "#c4a000", "red": "#e05555", "green": "#4ebf5a", "cyan": "#3cc5d0", "magenta": "#c678dd"}
BLOCKS = "▁▂▃▄▅▆▇█"
# Terminals draw these themselves, so that they join. Each has two arms and a thickness.
LINES = {"─": ("lr", 1), "│": ("ud", 1), "━": ("lr", 3), "┃": ("ud", 3)}
LINES |= {"┏": ("rd", 3), "┓": ("ld", 3), "┗": ("ru", 3), "┛": ("lu", 3)}
CORNERS = {"╭": (1, 1, 180), "╮": (-1, 1, 270), "╰": (1, -1, 90), "╯": (-1, -1, 0)}


def colour(name: str, default: str) -> str:
    if name == "default":
        return default
    return NAMED.get(name, name if name.isalpha() and name.strip("abcdef") else f"#{name}")


@functools.cache
def _font(path: str, bold: bool) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path.replace(".ttf", "-Bold.ttf") if bold else path, 20)


@functools.cache
def _cell(letter: str, foreground: str, background: str, bold: bool, font: str) -> Image.Image:
    width, height = CELL
    image = Image.new("RGB", CELL, background)
    pen = ImageDraw.Draw(image)
    x, y = width // 2, height // 2
    ends = {"l": (0, y), "r": (width, y), "u": (x, 0), "d": (x, height)}
    if letter and letter in BLOCKS:
        pen.rectangle((0, height - height * (BLOCKS.index(letter) + 1) // 8, width, height), foreground)
    elif letter == "▐":
        pen.rectangle((x, 0, width, height), foreground)
    elif letter in LINES:
        arms, thickness = LINES[letter]
        pen.line([ends[arms[0]], (x, y), ends[arms[1]]], foreground, thickness, joint="curve")
    elif letter in CORNERS:
        across, down, angle = CORNERS[letter]
        centre = x + across * x, y + down * x
        pen.arc((centre[0] - x, centre[1] - x, centre[0] + x, centre[1] + x), angle, angle + 90, foreground)
        pen.line([(x, centre[1]), ends["d" if down > 0 else "u"]], foreground)
    else:
        pen.text((0, 0), letter, foreground, _font(font, bold))
    return image


def picture(terminal: Terminal, font: str = FONT) -> Image.Image:
    assert terminal.text.strip()
    screen = terminal.screen
    width, height = CELL
    margin_colour = colour(screen.buffer[screen.lines - 2][screen.columns - 1].bg, "#101010")
    image = Image.new("RGB", (screen.columns * width + 2 * MARGIN, screen.lines * height + 2 * MARGIN), margin_colour)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell = screen.buffer[row][column]
            foreground, background = colour(cell.fg, "#d0d0d0"), colour(cell.bg, "#101010")
            if cell.reverse:
                foreground, background = background, foreground
            image.paste(
                _cell(cell.data, foreground, background, cell.bold, font),
                (MARGIN + column * width, MARGIN + row * height),
            )
    return image
