"""Parse XML as test tools write it, in any declared encoding and with characters that XML forbids."""

import re
from typing import TYPE_CHECKING

from cube_tui.formats.io.decoding import Corrupt, CutShort, decompressed

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# These codes of expat mean no element, an unclosed token, a partial character and unclosed CDATA.
_CUT_SHORT_CODES = {3, 5, 6, 20}
_PROLOG = re.compile(r"(?:\s+|<\?.*?\?>|<!--.*?-->)*+", re.DOTALL)
_DECLARATION = re.compile(r"\A(\s*)<\?xml\s[^>]*\?>")
_CONTROL_REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,4})|(\d{1,5}));")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]{0,64}[A-Za-z]")
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def root_name(head: bytes) -> str:
    """Return the tag of the root element in the start of a file, or "" if it is not XML."""
    if not head.lstrip().startswith(b"<"):
        return ""
    text = head.decode(errors="replace")
    found = re.search(r"<([A-Za-z][\w.-]*)", _after_prolog(text))
    return found[1] if found else ""


def parse_xml(stored: bytes) -> "Element":
    """Return the root element of a file's bytes, with the namespaces taken off its tags."""
    from xml.etree import ElementTree

    from w3lib.encoding import html_to_unicode

    # Unlike Python's XML parser, this knows multi-byte encodings, and replaces stray bytes of captured output.
    _, text = html_to_unicode(None, decompressed(stored))
    text = _DECLARATION.sub(r"\1", text)
    if _after_prolog(text).startswith("<!DOCTYPE") and "<!ENTITY" in text:
        raise Corrupt("declares XML entities, which are not expanded")
    try:
        try:
            root = ElementTree.fromstring(text)
        except ElementTree.ParseError:
            root = ElementTree.fromstring(_without_forbidden_characters(text))
    except ElementTree.ParseError as error:
        kind = CutShort if error.code in _CUT_SHORT_CODES else Corrupt
        raise kind(f"line {error.position[0]}: not valid XML: {str(error).partition(':')[0]}") from None
    if root.tag.startswith("{"):
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    return root


def _after_prolog(text: str) -> str:
    prolog = _PROLOG.match(text)
    return text[prolog.end() if prolog else 0 :]


def _without_forbidden_characters(text: str) -> str:
    """Drop colour codes, and replace the control characters of captured output, whether escaped or not."""

    def resolved(reference: re.Match[str]) -> str:
        character = chr(int(reference[1], 16) if reference[1] else int(reference[2]))
        return character if _FORBIDDEN.match(character) else reference[0]

    return _FORBIDDEN.sub("\ufffd", _COLOUR_CODE.sub("", _CONTROL_REFERENCE.sub(resolved, text)))
