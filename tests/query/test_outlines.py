"""Grouped windows and the worst-first order, against the same done with sorted()."""

import random
import time
from collections import Counter, defaultdict

import pytest

from cube_tui.protocol.answers import FoundRow, GroupHeading, Window
from cube_tui.protocol.requests import WORST_FIRST, GetRow, ListEpisodes, Match, NextFailure, Outline, Query
from recordings import write
from tables import episode, natural, table
from watching import Watch

UNREADABLE = "unreadable files"
FILTERS = {
    "": lambda row: True,
    "status:passed": lambda row: row.status == "passed",
    "!score>=0.5": lambda row: row.score is None or row.score < 0.5,
    "task=t1": lambda row: row.task == "t1",
    "task=none": lambda row: False,
}


def level(row):
    """Numbers come first, then no value, then words."""
    value = (row.metadata or {}).get("level")
    return (0, value, str(value)) if isinstance(value, int | float) else (1, value or "", value or "")


GROUPS = {  # each gives what the groups are ordered by, with the title last
    "run": lambda row: (natural(row.run_name), row.run_name),
    "scenario": lambda row: (row.scenario,),
    "task": lambda row: (natural(row.task), row.task),
    "trial": lambda row: (row.trial or 99, str(row.trial or "")),
    "level": level,
}


def worst(row):
    if row.failing or row.status == "passed":
        return 0 if row.failing else 4, row.score or 0
    return {"running": 1, "paused": 1, "queued": 2}.get(row.state(time.time()), 3), 0


SORTS = {WORST_FIRST: worst, "path": lambda row: 0, "episode": lambda row: (row.scenario, natural(row.id))}


def some_episode(rng, position, flawless):
    made = episode(
        f"e{rng.randrange(10**6)}-{position}",
        1 if flawless else rng.choice([None, -1, 0, 0.25, rng.random(), 1, 1, 2]),
        scenario="flawless" if flawless else rng.choice(["", "a", "é", "z"]),
        task=f"t{rng.randrange(150)}",
        trial=rng.choice([None, 1, 2, 10]),
        metadata={"level": rng.choice([None, 1, 2.5, 10, "hard"])},
    )
    if not flawless and rng.random() < 0.2:
        made["status"] = rng.choice(["incomplete", "incomplete", "skipped", "provider_error", "passed", "interrupted"])
        made["activity"] = rng.choice(["", "running", "paused", "queued", "stale"]) * (made["status"] == "incomplete")
    return made


def entries_of(rows, query, outline, closed):
    """A heading is its title with its rows."""
    rows = [row for row in rows if FILTERS[query.filters[0]](row)]
    rows = sorted(rows, key=SORTS[query.sort])[:: -1 if query.descending else 1]
    if outline is None:
        return rows, rows
    groups = defaultdict(list)
    for row in rows:
        groups[(UNREADABLE,) if row.format == "unreadable" else GROUPS[outline.by](row)].append(row)
    order = sorted(groups.keys() - {(UNREADABLE,)})
    if query.sort == WORST_FIRST:
        order.sort(key=lambda group: not any(row.failing for row in groups[group]))
    order = [(UNREADABLE,)] * ((UNREADABLE,) in groups) + order
    entries = [one for key in order for one in [(key[-1], groups[key]), *([] if closed(key[-1]) else groups[key])]]
    return entries, [row for key in order for row in groups[key]]


def shown(window):
    entries = list(window.rows)
    for heading in window.headings:
        entries.insert(heading.place - window.start, heading)
    return entries


def brief(entry):
    if isinstance(entry, GroupHeading):
        return entry.title, entry.size, entry.totals.statuses
    if isinstance(entry, tuple):
        return entry[0], len(entry[1]), Counter(row.status for row in entry[1] if row.format != "unreadable")
    return entry.key


@pytest.mark.parametrize("seed", range(2))
def test_windows_and_next_failures_are_those_of_the_grouped_list(work, seed):
    rng = random.Random(seed)
    for number in range(60):
        size, flawless = rng.choice([1, 3, 40, 400]), rng.random() < 0.2
        table(f"runs/{number % 5}/{number}.json", [some_episode(rng, place, flawless) for place in range(size)])
    write("runs/2/bad.json", '{"table": [{"id": 1}]}'), write("runs/worse.json", '{"table": 3}')
    with Watch(work / "runs") as watching:
        client, rows = watching.client, watching.rows()
        assert len(rows) > 3000 and sum(row.format == "unreadable" for row in rows) == 2
        for _ in range(70):
            sort = rng.choice([WORST_FIRST, *SORTS])
            query = Query(filters=(rng.choice(["", *FILTERS]),), sort=sort, descending=rng.random() < 0.3)
            by, start_closed = rng.choice([None, *GROUPS]), rng.random() < 0.3
            headings = client.ask(ListEpisodes(query, count=None, outline=by and Outline(by, True)), Window).headings
            toggled = {heading.title: heading.key for heading in headings if rng.random() < 0.3}
            outline = by and Outline(by, start_closed, frozenset([*toggled.values(), "no such heading"]))
            entries, listed = entries_of(rows, query, outline, lambda title: (title in toggled) != start_closed)  # noqa: B023
            places = {brief(one) if not isinstance(one, tuple) else one[0]: place for place, one in enumerate(entries)}
            row, count, before = rng.choice(listed or rows), rng.choice([1, 30, 2500]), rng.choice([0, 10])
            ask = {"query": query, "before": before, "count": count, "outline": outline}

            window = client.ask(ListEpisodes(around=row.key, **ask), Window)
            title = by and (UNREADABLE if row.format == "unreadable" else GROUPS[by](row)[-1])
            assert (window.size, window.place) == (len(entries), places.get(row.key, places.get(title, 0)))
            windows = [window, client.ask(ListEpisodes(place=rng.randrange(len(entries) + 2), **ask), Window)]
            for heading in rng.sample(headings, min(1, len(headings))):
                windows.append(client.ask(ListEpisodes(around_heading=heading.key, **ask), Window))
                assert windows[-1].place == places[heading.title]
            for window in windows:
                assert list(map(brief, shown(window))) == list(map(brief, entries[window.start :][:count]))
                earlier = [brief(one) for one in entries[: window.start + 1] if isinstance(one, tuple)]
                starts_on_a_row = earlier and not isinstance(entries[window.start], tuple)
                assert (window.above and brief(window.above)) == (earlier[-1] if starts_on_a_row else None)
                assert all(one.closed == ((one.title in toggled) != start_closed) for one in window.headings)

            if listed:
                place, backwards = listed.index(row), rng.random() < 0.5
                others = (listed[place + 1 :] + listed[:place])[:: -1 if backwards else 1]
                wanted = next((one.key for one in others if one.failing and one.format != "unreadable"), None)
                found = client.ask(NextFailure(query, row.key, backwards, outline), FoundRow).row
                assert (found and found.key) == wanted


def test_the_automatic_grouping_goes_by_paths_and_matches_and_never_by_filters(work):
    table("runs/a.json", [episode(f"{s}{n}", n, scenario=s, model="m") for s in "xy" for n in (0, 1)])
    table("runs/b.json", [episode(f"{n}", 1, scenario=f"s{n}", model="n") for n in range(3)], planned=9)
    table("runs/single/a.json", [episode("a", 1)]), table("runs/single/b.json", [episode("b", 1)])
    with Watch(work / "runs") as watching:

        def window(**query):
            return watching.client.ask(ListEpisodes(Query(**query), before=1, outline=Outline()), Window)

        def grouping(**query):
            return window(**query).grouped_by, window(**query).varies

        assert grouping() == grouping(filters=("id=x0",)) == ("run", ["run", "scenario", "model"])
        assert [heading.title for heading in window(filters=("id=x0",)).headings] == ["runs/a"]
        assert grouping(paths=(str(work / "runs/a.json"),)) == ("scenario", ["scenario"])
        assert grouping(matches=(Match("model", ("m",)),)) == ("scenario", ["scenario"])
        assert grouping(paths=(str(work / "runs/b.json"),)) == ("", ["scenario"])
        assert grouping(paths=(str(work / "runs/single"),)) == ("", ["run"])
        partial = {
            heading.title: str(heading.totals.partial) for heading in window().headings if heading.totals.partial
        }
        assert partial == {"runs/b": "3 of 9"}
        assert "no episode has a field" in watching.client.answer(ListEpisodes(Query(), outline=Outline("nope"))).why


def test_a_screen_gets_lean_rows_and_can_ask_for_one_whole(work):
    table("runs/a.json", [episode("a", 1, identity="x", metadata={"text": "word " * 10_000, "level": 3})])
    with Watch(work / "runs") as watching:
        (row,) = watching.client.ask(ListEpisodes(Query(), before=5), Window).rows
        assert (len(row.metadata["text"]), row.metadata["level"]) == (400, 3)
        assert len(watching.client.ask(GetRow(row.key), FoundRow).row.metadata["text"]) == 50_000


def test_totals_count_as_running_what_the_filter_lists_as_running_or_paused(work):
    activities = ["", "running", "paused", "queued", "stale"]
    live = [{"id": f"is {word}", "status": "incomplete", "activity": word} for word in activities]
    table("runs/a.json", [*live, episode("done", 1)])
    with Watch(work / "runs") as watching:
        window = watching.client.ask(ListEpisodes(Query(), outline=Outline("run")), Window)
        assert window.totals.running == window.headings[0].totals.running == 3
        assert [row.id for row in watching.rows(filters=("status:running,paused",))] == [
            "is ",
            "is running",
            "is paused",
        ]
