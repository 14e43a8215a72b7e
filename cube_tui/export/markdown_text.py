"""Outside text in Markdown."""

import re

from cube_tui.text import clean

_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])"  # inside a word, an underscore is plain
    r"|(?<=\w):(?=//)|(?<=www)\.|@(?=[^\W\d])|(?<!\w):(?=[\w+-]+:)"  # what GitHub makes a link or an emoji of
    r"|^[-+=](?![\d.])"  # and what begins a list or a rule
)
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


def escaped(text: str) -> str:
    """As one line that makes no link, list, formula or cell of its own."""
    return _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(lambda found: f"\\{found[0]}", clean(text).strip()))
