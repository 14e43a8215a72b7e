"""Send the terminal only what it does not show already.

Textual repaints a line from its widget's left edge, a whole screen for a dialog, and a full style for every piece of
text. Over SSH that is most of the wait. This remembers the cells, and passes on the words that differ.
"""

import functools
import re

from rich.cells import cell_len

_PAINT = re.compile(r"(?:\x1b\[\d+;\d+H|\x1b\[[\d;]*m|[^\x00-\x09\x0b-\x1f]+)+")
_PIECE = re.compile(r"\x1b\[(\d+);(\d+)H|\x1b\[([\d;]*)m|(\n)|([^\x1b\n]+)")
_COLOUR = re.compile(r"(?:^|;)((?:([34])8;(?:2;\d+;\d+;\d+|5;\d+))|(?:([34])\d|(9|10)[0-7])(?=;|$))")
_UNKNOWN = "\0"


@functools.lru_cache(4096)
def _parts(style: str) -> tuple[str, str, str]:
    """Split a style into its attributes, its foreground and its background."""
    colours = {"3": "39", "4": "49"}
    for code, extended, plain, bright in _COLOUR.findall(style):
        colours[extended or plain or {"9": "3", "10": "4"}[bright]] = code
    return _COLOUR.sub("", style).strip(";"), colours["3"], colours["4"]


@functools.lru_cache(4096)
def _change(old: str | None, new: str) -> str:
    if old is not None and _parts(old)[0] == _parts(new)[0]:
        codes = ";".join(after for before, after in zip(_parts(old), _parts(new), strict=True) if before != after)
        return f"\x1b[{codes}m" if codes else ""
    return f"\x1b[0;{new}m" if new else "\x1b[0m"


class ScreenDiff:
    def __init__(self) -> None:
        # Both are by row, with one item for each cell.
        self._letters: dict[int, str] = {}
        self._styles: dict[int, list[str]] = {}

    def forget(self) -> None:
        """Forget the cells, because the terminal no longer shows what was sent."""
        self._letters.clear()
        self._styles.clear()

    def shorten(self, data: str) -> str:
        """Return the part of a paint that is new. Anything but a paint that starts at a known place passes as it is."""
        first = _PIECE.match(data)
        if not (first and first[1] and _PAINT.fullmatch(data)):
            return data
        sent: list[str] = []
        x = y = 0
        style = ""
        sent_style: str | None = None  # This is the terminal's style, and `sent_to` its cursor, where they are known.
        sent_to: tuple[int, int] | None = None
        for row, column, codes, newline, text in _PIECE.findall(data):
            if row:
                x, y = int(column) - 1, int(row) - 1
            elif newline:
                x, y = 0, y + 1
            elif not text:
                style = "" if codes in ("", "0") else f"{style};{codes}".lstrip(";")
            else:
                width = len(text) if text.isascii() else cell_len(text)
                start, changed = self._record(x, y, text, width, style)
                if changed:
                    if sent_to != (x + start, y):
                        sent.append(f"\x1b[{y + 1};{x + start + 1}H")
                    sent += [_change(sent_style, style), changed]
                    sent_style = style
                    sent_to = (x + start + len(changed), y) if width == len(text) else None
                x += width
        return "".join([*sent, f"\x1b[0m\x1b[{y + 1};{x + 1}H"]) if sent else ""

    def _record(self, x: int, y: int, text: str, width: int, style: str) -> tuple[int, str]:
        """Remember a text's cells, and return where its new part starts and that part, in whole words."""
        letters = self._letters.get(y, "").ljust(x + width, _UNKNOWN)
        styles = self._styles.setdefault(y, [])
        styles += [""] * (x + width - len(styles))
        before, old_styles = letters[x : x + width], styles[x : x + width]
        if before == text and old_styles.count(style) == width:
            return 0, ""
        is_plain = text.isascii() or (width == len(text) and all(cell_len(letter) == 1 for letter in set(text)))
        self._letters[y] = letters[:x] + (text if is_plain else _UNKNOWN * width) + letters[x + width :]
        styles[x : x + width] = [style] * width
        if not is_plain:
            return 0, text
        look_of_a_blank = _parts(style)[::2]  # A blank does not show its foreground.

        def differs(at: int) -> bool:
            if text[at] != before[at]:
                return True
            return old_styles[at] != style and (text[at] != " " or _parts(old_styles[at])[::2] != look_of_a_blank)

        start = next((at for at in range(width) if differs(at)), width)
        end = next((at + 1 for at in range(width - 1, start - 1, -1) if differs(at)), start)
        while 0 < start < end and text[start - 1 : start + 1].isalnum():
            start -= 1
        while start < end < width and text[end - 1 : end + 1].isalnum():
            end += 1
        return start, text[start:end]
