"""Regenerates screenshots/ by running the real demo in a pseudo-terminal and drawing what it shows."""

import argparse
import glob
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from terminal import CUBE_TUI, Terminal

FOLDER = Path(__file__).resolve().parent.parent / "screenshots"
FONT = "/usr/share/fonts/truetype/dejavu/DejaVuSansMono.ttf"
CELL, MARGIN = (12, 25), 14
NAMED = {"brown": "#c4a000", "red": "#e05555", "green": "#4ebf5a", "cyan": "#3cc5d0", "magenta": "#c678dd"}
BLOCKS = "▁▂▃▄▅▆▇█"


def colour(name: str, default: str) -> str:
    return (
        default
        if name == "default"
        else NAMED.get(name, name if name.isalpha() and name.strip("abcdef") else f"#{name}")
    )


def draw(terminal: Terminal, path: Path, font: str = FONT) -> None:
    terminal.linger(0.15)
    assert terminal.text.strip()
    screen, (width, height) = terminal.screen, CELL
    fonts = {
        bold: ImageFont.truetype(font.replace(".ttf", "-Bold.ttf") if bold else font, 20) for bold in (False, True)
    }
    ground = colour(screen.buffer[screen.lines - 2][screen.columns - 1].bg, "#101010")
    image = Image.new("RGB", (screen.columns * width + 2 * MARGIN, screen.lines * height + 2 * MARGIN), ground)
    pen = ImageDraw.Draw(image)
    for row in range(screen.lines):
        for column in range(screen.columns):
            cell, x, y = screen.buffer[row][column], MARGIN + column * width, MARGIN + row * height
            ink, paper = colour(cell.fg, "#d0d0d0"), colour(cell.bg, "#101010")
            ink, paper = (paper, ink) if cell.reverse else (ink, paper)
            pen.rectangle((x, y, x + width - 1, y + height - 1), paper)
            if cell.data and cell.data in BLOCKS:  # terminals draw these themselves, to fill the cell
                pen.rectangle(
                    (x, y + height - height * (BLOCKS.index(cell.data) + 1) // 8, x + width - 1, y + height - 1), ink
                )
            elif cell.data == "│":
                pen.line((x + width // 2, y, x + width // 2, y + height), ink)
            else:
                pen.text((x, y), cell.data, ink, fonts[cell.bold])
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def capture(size: tuple[int, int], home: str) -> Terminal:
    return Terminal(
        [CUBE_TUI, "demo"], size, {"CUBE_TUI_HOME": home, "TMPDIR": home, "HOME": home}, cwd=str(FOLDER.parent)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--font", default=FONT, help="DejaVuSansMono.ttf, with its -Bold beside it")
    font = parser.parse_args().font

    def shoot(terminal: Terminal, name: str, once: str) -> None:
        terminal.wait_for(once)
        draw(terminal, FOLDER / f"{name}.png", font)

    with tempfile.TemporaryDirectory() as home, capture((140, 32), home) as terminal:
        terminal.wait_for("calibrate-probe +! error")
        terminal.type("G", "k")
        shoot(terminal, "live-suite", "water-seedlings +✗ failed")
        terminal.wait_for("3/5 passed")
    with tempfile.TemporaryDirectory() as home, capture((80, 24), home) as terminal:
        terminal.wait_for(r"3/5 passed(?s:.*)10 episodes · 7 passed")
        terminal.type("G", "k", "k")
        shoot(terminal, "80x24", "wrong reward")
    with tempfile.TemporaryDirectory() as home, capture((100, 26), home) as terminal:
        terminal.wait_for(r"3/5 passed(?s:.*)10 episodes · 7 passed")
        terminal.type("G", "k", "enter")
        shoot(terminal, "debugger", "Traceback")
        terminal.type("escape", "/heatwave", "enter", "g", "jjj", "s")
        shoot(terminal, "scorecard", "Extraneous")
        terminal.type("escape", "k", "k", "d")
        shoot(terminal, "diff", "They part")
        terminal.type("escape", "j", "j")
        rubric = Path(glob.glob(f"{home}/cube-tui-demo-*/heatwave.yaml")[0])
        stricter = rubric.read_text().replace(
            "  forbidden_actions:", "  forbidden_actions:\n    - {control: pump, value: 1, severity: dangerous}"
        )
        rubric.write_text(stricter.replace("coverage: 0.4, order: 0.2", "coverage: 0.5, order: 0.1"))
        shoot(terminal, "rescoring", "moved: .*1 changed status")


if __name__ == "__main__":
    main()
