"""The feed of events, through a real service on real files."""

import os
import shutil
import time

import pytest

import inspect_logs
import recordings as make
from cube_tui.protocol.answers import Activity, Done, Runs
from cube_tui.protocol.requests import Freeze, ListActivity, ListRuns, Query, WatchPaths
from recordings import write
from tables import episode, table
from waiting import until
from watching import Watch


class Feed(Watch):
    def activity(self, most=100, **query):
        return self.client.ask(ListActivity(Query(**query), most), Activity)

    def news(self, *kinds):
        """The earliest first."""
        events = [event for event in self.activity().events[::-1] if event.number and event.kind in kinds]
        return [event.name or event.text for event in events]

    def shows(self, **statuses):
        """Waits until it has read this, and has had the chance to make events of it."""
        until(lambda: {row.id: row.status for row in self.rows() if row.id in statuses} == statuses)
        until(lambda: not self.state.busy)
        return self.activity()


@pytest.fixture
def feed(work):
    started = []

    def start(**sources):
        (work / "runs").mkdir(exist_ok=True)
        started.append(Feed(work / "runs", **sources))
        return started[-1]

    yield start
    for one in started:
        one.close()


def running(name):
    return {"id": name, "status": "incomplete", "scenario": "s"}


def test_episodes_with_no_verdict_are_not_said_to_have_fallen_short(feed):
    unscored = {"id": "talk", "status": "unscored", "scenario": "s"}
    table("runs/all.json", [unscored], state="finished")
    table("runs/some.json", [unscored, episode("fine", 1)], state="finished")
    endings = {event.text for event in feed().activity().events if event.kind == "ended"}
    assert endings == {"ended: 1 unscored", "ended: 1 of 2 passed, 1 unscored"}


def test_history_follows_the_news_and_is_ordered_by_time(feed):
    now = time.time()
    old = [episode("late", 0, ended_at=now - 100), episode("early", None, ended_at=now - 300), episode("fine", 1)]
    table("runs/old.json", old, state="finished", updated=now - 50)
    os.utime(table("runs/one.json", [episode("dated by its file", 0)]), (now - 200,) * 2)
    watching = feed()
    past = ["ended: 1 of 3 passed, 1 error", "late", "dated by its file", "early"]
    assert [(event.number, event.name or event.text) for event in watching.activity().events] == [(0, x) for x in past]
    table("runs/new.json", [{**episode("new", None), "status": "provider_error"}])
    found = watching.shows(new="provider_error")
    assert [event.name or event.text for event in found.events] == ["new", "its first results arrived", *past]
    first = found.events[0]
    assert (first.number, first.text, first.run_name, found.new_failures) == (2, "provider error", "new", 1)
    assert len(watching.activity(most=3).events) == 3


def test_a_growing_file_tells_each_failure_once_and_again_only_if_it_has_passed_since(feed):
    episodes = [episode("old", 0), episode("a", 1), running("b")]
    table("runs/log.json", episodes)
    watching = feed()
    for place, changed in ((2, episode("b", 0)), (3, episode("c", 1)), (1, episode("a", 0)), (2, episode("b", 1))):
        episodes[place : place + 1] = [changed]
        table("runs/log.json", episodes)
        watching.shows(**{changed["id"]: changed["status"]})
    assert watching.news("failure") == ["b", "a"]
    table("runs/log.json", [*episodes[:2], episode("b", 0)])
    assert watching.shows(b="failed").new_failures == 3


def test_a_file_that_is_gone_or_broken_for_a_moment_is_no_news(feed):
    episodes = [episode("a", 0)]
    table("runs/log.json", episodes, state="finished")
    watching = feed()
    os.remove("runs/log.json")
    until(lambda: not watching.rows())
    assert watching.activity().events == []
    table("runs/log.json", episodes, state="finished")
    watching.shows(a="failed")
    write("runs/log.json", '{"table": 3}')
    until(lambda: watching.window().unreadable)
    table("runs/log.json", episodes, state="finished")
    assert [event.number for event in watching.shows(a="failed").events] == [0, 0]


def test_earlier_attempts_and_copies_are_no_news(feed):
    table("runs/a.json", [episode("known", 0, identity="x"), episode("good", 1, identity="y", attempted_at=5)])
    watching = feed()
    copied = [episode("copy", 0, identity="x"), episode("first try", 0, identity="y", attempted_at=1)]
    table("runs/b.json", [*copied, episode("new", 0, identity="z")])
    assert watching.shows(new="failed").new_failures == 1
    assert watching.news("failure") == ["new"]


def test_a_run_starts_goes_silent_and_ends(feed):
    watching = feed()
    table("runs/a.json", [], state="running", planned=3)
    until(lambda: watching.news("started"))
    episodes = [episode(name, 1, model="m") for name in "abc"]
    table("runs/a.json", episodes[:1], state="running", planned=3)
    watching.shows(a="passed")
    table("runs/a.json", episodes[:2], state="running", planned=3, updated=1)
    os.utime("runs/a.json", (time.time() - 400,) * 2)
    until(lambda: watching.news("silent"))
    table("runs/a.json", episodes, state="finished", planned=3)
    assert watching.shows(c="passed").events[0].status == "passed"
    table("runs/b.json", [episode("d", 1)], state="interrupted", planned=5)
    watching.shows(d="passed")
    table("runs/c.json", [episode("e", 1)], state="finished", planned=5)
    assert watching.shows(e="passed").events[0].status is None
    assert watching.news("started", "silent", "ended", "interrupted") == [
        "started: 3 episodes planned",
        "nothing written for 5m, with 2 of 3 done",
        "ended: 3 of 3 passed",
        "interrupted with 1 of 5 done, 1 passed",
        "ended: 1 of 1 passed, 1 of 5 done",
    ]


def test_loose_episodes_do_not_end_their_run_one_by_one(feed):
    watching = feed()
    for name in "abc":
        text = make.lines(make.procedure_records(name=name))
        write(f"runs/{name}.jsonl", text[:40])
        make.procedure(f"runs/{name}.jsonl", reason=None)
        watching.shows(**{name: "incomplete"})
        write(f"runs/{name}.jsonl", text)
        watching.shows(**{name: "passed"})
    assert [event.text for event in watching.activity().events] == ["started"]


def test_a_saved_rubric_is_one_event_and_its_failures_are_no_news(feed, work):
    for name, calls in (("a", make.FULL), ("b", [*make.FULL, "lamp=1"])):
        make.procedure(f"runs/{name}.jsonl", calls)
    make.procedure("runs/apart/c.jsonl", scenario="other")
    rubric = {"id": "leak", "ground_truth": make.TRUTH}
    watching = feed(rubrics=(str(write(work / "rubric.json", rubric)),))
    forbidden = [{"control": "lamp", "value": 1, "severity": "dangerous"}]
    write("rubric.json", {**rubric, "ground_truth": {"forbidden_actions": forbidden}})
    assert until(lambda: watching.news("rescored")) == ["rubric saved: 1 no longer passes, mean 1.00 → 0.50"]
    write("rubric.json", rubric)
    until(lambda: len(watching.news("rescored")) == 2)
    found = watching.activity()
    assert (found.events[0].text, found.events[0].run_name) == ("rubric saved: 1 now passes, mean 0.50 → 1.00", "runs")
    assert found.new_failures == 0


def test_a_burst_is_counted_whole_and_listed_in_part(feed):
    watching = feed()
    table("runs/a.json", [episode(f"e{number}", 0, ended_at=1e9 + number) for number in range(3000)])
    found = watching.shows(e0="failed")
    assert (found.new_failures, len(found.events)) == (3000, 100)
    assert [(event.number, event.name) for event in found.events[:2]] == [(3001, "e2999"), (3000, "e2998")]


def test_only_what_happens_after_a_folder_is_added_is_news_and_it_leaves_with_it(feed, work):
    inspect_logs.log("more/old.eval", [inspect_logs.sample("old", "I")])
    watching = feed()
    paths = (str(work / "runs"), str(work / "more"))
    watching.client.ask(WatchPaths(paths), Done)
    until(lambda: watching.rows() and watching.state.watching and not watching.state.busy)
    assert [event.number for event in watching.activity().events] == [0, 0]
    table("more/a.json", [episode("a", 0)]), table("runs/b.json", [episode("b", 0)])
    assert watching.shows(a="failed", b="failed").new_failures == 2
    assert [event.name for event in watching.activity(paths=paths[:1]).events] == ["b", ""]
    watching.client.ask(WatchPaths(paths[:1]), Done)
    assert [event.name for event in watching.activity().events] == ["b", ""]


def test_failures_are_noticed_while_the_list_is_frozen(feed):
    watching = feed()
    watching.client.ask(Freeze(True), Done)
    table("runs/a.json", [episode("a", 0)])
    assert until(lambda: watching.news("failure")) == ["a"]
    assert watching.rows() == []


def test_a_live_suite_tells_its_failure_once_and_its_end(feed, cli, cube, home, work):
    os.symlink(work / "runs", home / "runs")
    watching = feed()
    cli("test", cube("def on_step(task): boom()"), code=1)
    assert until(lambda: watching.news("ended")) == ["ended: 2 of 3 passed, 1 error"]
    found = watching.activity()
    assert (found.new_failures, found.events[0].status) == (1, "failed")
    shutil.rmtree(work / "runs")


def test_a_long_file_that_grows_or_is_read_again_whole_tells_only_its_new_failures(feed, work):
    def lines(numbers):
        call = {"id": "c", "type": "function", "function": {"name": "kick", "arguments": "{}"}}
        messages = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "", "tool_calls": [call]}]
        return make.lines({"id": f"e{number}", "messages": messages, "reward": number % 2} for number in numbers)

    def failures_with(episodes, passed):
        until(
            lambda: (
                (totals := watching.client.ask(ListRuns(Query()), Runs).totals).n == episodes
                and totals.count("passed") == passed
            )
        )
        until(lambda: not watching.state.busy)
        return watching.activity().new_failures

    path = write("runs/log.jsonl", lines(range(1000)))
    watching = feed(rubrics=(str(write(work / "rubric.json", {"id": "other"})),))
    for start, stop in ((1000, 1002), (1002, 1800), (1800, 1802)):
        with path.open("a") as file:
            file.write(lines(range(start, stop)))
        assert failures_with(stop, stop // 2) == (stop - 1000) // 2
    write(work / "copy", lines([20_000, 20_001, *range(1802)])).replace(path)
    assert failures_with(1804, 902) == 402
    write(
        "rubric.json", {"id": "*", "ground_truth": {"forbidden_actions": [{"tool": "kick", "severity": "dangerous"}]}}
    )
    assert failures_with(1804, 0) == 402
