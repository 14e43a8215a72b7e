"""Outside text in Markdown."""

import re

from cube_tui.export.redacting import redact
from cube_tui.text import clean

_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])"  # inside a word, an underscore is plain
    r"|(?<=\w):(?=//)|(?<=www)\.|@(?=[^\W\d])|(?<!\w):(?=[\w+-]+:)"  # what GitHub makes a link or an emoji of
    r"|^[-+=](?![\d.])"  # and what begins a list or a rule
)
# GitHub looks for these after it has rendered the escapes, so only an invisible character between breaks them.
_MENTION = re.compile(r"(?<!\w)\\(?:@|#(?=\d))")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")


def escaped(text: str) -> str:
    """As one line with no secrets that makes no link, mention, list, formula or cell of its own."""
    plain = _MARKUP.sub(lambda found: f"\\{found[0]}", clean(redact(text)).strip())
    return _MENTION.sub(r"\g<0>&#8288;", _NUMBERED.sub(r"\1\\\2", plain))
