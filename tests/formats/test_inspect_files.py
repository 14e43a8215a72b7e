"""Inspect logs that are large, damaged or saved again."""

import gzip
import json
import struct
import tracemalloc

import pytest

from cube_tui import api
from cube_tui.formats import registry
from cube_tui.formats.io.source import Source
from inspect_logs import log, result, said, sample
from recordings import write


def large_log(count, name="log.json"):
    talk = [said("user", "é\U0001f600 " * 3000)]
    return log(name, [sample(n, n / 7, messages=talk) for n in range(count)], results=[result(0.5)])


def test_a_json_log_is_never_held_whole(work):
    path = work / large_log(800)
    source = Source(str(path))
    tracemalloc.start()
    try:
        assert sum(1 for _ in registry.episodes_in(source, registry.reader_for(source))) == 800
        assert registry.load_episode(Source(str(path), full=True, only="799@1")).steps[0].result.startswith("é")
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "save",
    [
        lambda document: json.dumps(document, sort_keys=True),
        lambda document: json.dumps(document, ensure_ascii=False).encode("utf-16"),
        lambda document: gzip.compress(json.dumps(document, ensure_ascii=False).encode("utf-8-sig")),
    ],
    ids=["sorted keys", "utf-16", "gzip and a BOM"],
)
def test_a_large_json_log_as_people_save_it(cli, save):
    write("log.json", save(json.loads(large_log(120).read_text())))
    episodes = api.read("log.json")
    assert [episode.reward for episode in episodes] == [n / 7 for n in range(120)]
    assert {episode.steps[0].result for episode in episodes} == {"é\U0001f600 " * 3000}
    assert [(run["state"], run["reported"]) for run in cli("status", ".", "--json").json["runs"]] == [("finished", 0.5)]


@pytest.mark.parametrize(
    "damage", [('"id": 70,', '"id": 70'), ('},\n    {\n      "id": 70', '}\n    {\n      "id": 70')]
)
def test_a_fault_deep_in_a_json_log_is_placed(score, damage):
    text = large_log(80).read_text().replace(*damage)
    with pytest.raises(json.JSONDecodeError) as expected:
        json.loads(text)
    message = score(write("log.json", text), code=2)["errors"][0]["message"]
    assert message.startswith(f"line {expected.value.lineno}: not valid JSON")
    assert message.endswith(f"column {expected.value.colno}")


@pytest.mark.parametrize(("size", "cause"), [(2**31, "over the limit"), (9, "checksum")])
def test_a_member_is_held_to_its_declared_size_and_that_to_the_limit(score, size, cause):
    data = bytearray(large_log(2, "log.eval").read_bytes())
    struct.pack_into("<I", data, data.rindex(b"samples/0_epoch_1.json") - 22, size)
    found = score(write("log.eval", bytes(data)), code=2)
    assert cause in found["errors"][0]["message"]
    assert [run["steps"] for run in found["runs"]] == [None, 0]


def test_one_sample_opens_without_the_summaries_or_the_others(work):
    data = bytearray(log("log.eval", [sample("a@b", messages=[said("user", "Go.")]), sample("c")]).read_bytes())
    for member in (b"summaries.json", b"samples/c_epoch_1.json"):
        data[data.index(member) + len(member)] ^= 0xFF
    source = Source(str(work / write("log.eval", bytes(data))), full=True, only="a@b@1")
    assert (registry.load_episode(source).steps[0].result, source.errors) == ("Go.", [])
