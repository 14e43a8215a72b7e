"""A search finds what the conversation shows, however it was recorded."""

import json
import os

import chats
from recordings import write

RESULTS = [
    (json.dumps({"city": "Zürich 😀", "count": 3}), ["Zürich 😀", "count: 3", 'city: "Zürich', '"count": 3']),
    (json.dumps({"url": "a/b", "text": 'say "hi"\nin C:\\tmp'}).replace("/", "\\/"), ["a/b", 'say "hi"', "C:\\tmp"]),
    ("\x1b[31mFAILED\x1b[0m tests/test_a.py", ["FAILED tests/test_a.py"]),
    (json.dumps(["\x1b[1mbold\x1b[0m move\nend"]), ["bold move"]),
    ("[not JSON] C:\\new\\table", ["C:\\new\\table"]),
]


def test_through_escapes_colour_codes_and_markdown_cold_and_warm(cli):
    records = [chats.episode(number) for number in range(len(RESULTS))]
    for record, (result, _) in zip(records, RESULTS, strict=True):
        record["messages"][3]["content"] = result
    records.append(
        chats.episode("words", 0, error="the judge crashed", messages=chats.openai(answer="Run `ls` **now**."))
    )
    os.utime(write("log.jsonl", chats.lines(records)), (1e9, 1e9))
    wanted = {text: f"t{number}" for number, (_, texts) in enumerate(RESULTS) for text in texts}
    wanted |= {"Run ls now.": "twords", "`ls` **now**": "twords", "judge crashed": "twords"}
    for text, task in [*wanted.items(), ("Zürich 😀", "t0")]:
        found = json.loads(cli("grep", text, "log.jsonl", "--json").stdout)
        assert [match["id"] for match in found["matches"]] == [task], text
    cli("grep", "[31m", "log.jsonl", code=1)
