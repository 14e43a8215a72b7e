"""XML as test tools write it: in any declared encoding, and with characters that XML forbids."""

import codecs
import re
from typing import TYPE_CHECKING

from cube_tui.documents import encoding_of
from cube_tui.formats.decoding import Corrupt, CutShort, decompressed

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

_ENDS_EARLY = {3, 5, 6, 20}  # expat: no element found, unclosed token, partial character, unclosed CDATA
_PROLOG = re.compile(r"(?:\s+|<\?.*?\?>|<!--.*?-->)*+", re.DOTALL)
_DECLARATION = re.compile(r"\A(\s*)<\?xml\s[^>]*\?>")
_DECLARED_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*encoding\s*=\s*["']([\w.:-]{1,40})""")
_WINDOWS_FORMS = {"shift_jis": "cp932", "windows-31j": "cp932", "gb2312": "gb18030", "euc-kr": "cp949"}
_CONTROL_REFERENCE = re.compile(r"&#(?:x([0-9a-fA-F]{1,4})|(\d{1,5}));")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;?]{0,64}[A-Za-z]")
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def root_name(head: bytes) -> str:
    if not head.lstrip().startswith(b"<"):
        return ""
    text = head.decode(errors="replace")
    found = re.search(r"<([A-Za-z][\w.-]*)", _after_prolog(text))
    return found[1] if found else ""


def parse_xml(stored: bytes) -> "Element":
    """The root. Tags lose their namespace."""
    from xml.etree import ElementTree

    text = _DECLARATION.sub(r"\1", _decoded(decompressed(stored)))
    if _after_prolog(text).startswith("<!DOCTYPE") and "<!ENTITY" in text:
        raise Corrupt("declares XML entities, which are not expanded")
    try:
        try:
            root = ElementTree.fromstring(text)
        except ElementTree.ParseError:
            root = ElementTree.fromstring(_without_forbidden_characters(text))
    except ElementTree.ParseError as error:
        kind = CutShort if error.code in _ENDS_EARLY else Corrupt
        raise kind(f"line {error.position[0]}: not valid XML: {str(error).partition(':')[0]}") from None
    if root.tag.startswith("{"):
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
    return root


def _after_prolog(text: str) -> str:
    prolog = _PROLOG.match(text)
    return text[prolog.end() if prolog else 0 :]


def _decoded(data: bytes) -> str:
    """Captured output may be in any encoding at all, so a byte that does not fit is replaced."""
    encoding = encoding_of(data)
    if declared := _DECLARED_ENCODING.match(data):
        name = declared[1].decode().lower()
        name = _WINDOWS_FORMS.get(name, name)
        try:
            # A declaration that reads as ASCII is wrong if it says UTF-16, as some writers' do.
            if declared[0].decode(name, "replace") == declared[0].decode("ascii", "replace"):
                encoding = name
        except (LookupError, UnicodeError):
            raise Corrupt(f"line 1: the encoding {declared[1].decode()} is not known; save the file as UTF-8") from None
    return codecs.getincrementaldecoder(encoding)("replace").decode(data)


def _without_forbidden_characters(text: str) -> str:
    def resolved(reference: re.Match[str]) -> str:
        character = chr(int(reference[1], 16) if reference[1] else int(reference[2]))
        return character if _FORBIDDEN.match(character) else reference[0]

    return _FORBIDDEN.sub("\ufffd", _COLOUR_CODE.sub("", _CONTROL_REFERENCE.sub(resolved, text)))
