"""A streamed document is the same document, wherever its chunks end."""

import json

import pytest

from cube_tui.formats.io.decoding import Corrupt, CutShort
from cube_tui.formats.io.json_stream import JsonStream

DOCUMENT = {"a": [-12.5e-30, True, None, float("-inf"), {}, []], "é\U0001f600": {'q"\\': "\n\U0001f600"}, "n": 1234}


def walk(stream, depth):
    if depth and stream.peek() == "{":
        return {key: walk(stream, depth - 1) for key in stream.members()}
    if depth and stream.peek() == "[":
        return [walk(stream, depth - 1) for _ in stream.items()]
    return stream.take()


def read(text, size, depth):
    stream = JsonStream(text[at : at + size] for at in range(0, len(text), size))
    value = walk(stream, depth)
    stream.finish()
    return value


@pytest.mark.parametrize("depth", [0, 1, 3])
@pytest.mark.parametrize("text", [json.dumps(DOCUMENT), json.dumps(DOCUMENT, indent=2, ensure_ascii=False)])
def test_any_chunks_give_the_document_and_any_cut_ends_early(text, depth):
    for size in range(1, len(text)):
        assert read(text, size, depth) == DOCUMENT
        with pytest.raises(CutShort):
            read(text[:size], 7, depth)


@pytest.mark.parametrize(
    "text", ['{"a": 1,}', '{"a" 1}', "[1,]", '{"a": [1}', "{} {}", "{1: 2}", "[" * 10**5], ids=lambda text: text[:9]
)
def test_what_is_broken_is_not_taken_for_cut(text):
    with pytest.raises(Corrupt) as raised:
        read(text, 4096, 2)
    assert not isinstance(raised.value, CutShort)
