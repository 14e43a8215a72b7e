"""Measure the dashboard at scale: on a million episodes, a huge log, and a long trajectory that grows."""

import os
import statistics
import time

import benchmark_data as data
from measuring import (
    Bench,
    answer_time,
    cpu_seconds,
    empty_app_time,
    final_count,
    key_times,
    medians,
    open_list,
    p95,
    peak_megabytes,
    report,
    until_shown,
    walk_time,
)
from terminal import CUBE_TUI, Terminal


class Scale(Bench):
    def million_in_logs(self) -> None:
        root = data.inspect_logs(self.scratch, self.episodes)
        self._million(root, "in 200 logs", word="q-0012", narrowing="category=topic-03", group="category")

    def million_files(self) -> None:
        root = data.folder(self.scratch, self.episodes, small=True)
        self._million(root, "a file each", word="run-0012", narrowing="steps>5 model=model-1", group="run")

    def _million(self, root: str, shape: str, word: str, narrowing: str, group: str) -> None:
        what = f"{self.episodes:,} episodes, {shape}"
        self.delete_index()
        with Terminal([CUBE_TUI, "watch", root]) as terminal, peak_megabytes(terminal) as cold_peak:
            until_shown(terminal, "scoring(?s:.*)▸")
            open_list(terminal)
            busy_keys = key_times(terminal, while_shown="scoring")
            terminal.type("1")
            until_shown(terminal, final_count(self.episodes))
            terminal.linger(5)
        self._warm_open(root, what)
        with Terminal([CUBE_TUI, "watch", root]) as terminal, peak_megabytes(terminal) as peak:
            until_shown(terminal, final_count(self.episodes))
            terminal.linger(
                3 * walk_time(root) + 1
            )  # This waits out the sweep that follows the setting of the watches.
            open_list(terminal)
            rounds = [self._one_of_each(terminal, word, narrowing, group) for _ in range(5)]
            idle_keys = key_times(terminal)
        memory = max(*cold_peak, *peak)
        report(
            f"Memory, {what}", "< 500 MB", f"at most {cold_peak[0]:.0f} MB cold, {peak[0]:.0f} MB warm", memory < 500
        )
        for kind in ("Sort", "Filter", "Group"):
            times = {name: [timings[name] for timings in rounds] for name in rounds[0] if name[0] == kind}
            slowest = max(times, key=lambda name: statistics.median(times[name]))
            median = statistics.median(times[slowest])
            worst = max(map(max, times.values()))
            measured = f"{median * 1e3:.0f} ms for the slowest, `{slowest[1]}`; the worst one took {worst * 1e3:.0f} ms"
            report(f"{kind}, {what}", "< 300 ms", measured, median < 0.3)
        slower = max(p95(idle_keys), p95(busy_keys))
        measured = f"{p95(idle_keys) * 1e3:.0f} ms, and {p95(busy_keys) * 1e3:.0f} ms while reading"
        report(f"Key to frame, {what}", "p95 < 50 ms", measured, slower < 0.05)

    def _warm_open(self, root: str, what: str) -> None:
        checks = []

        def rows_and_totals() -> float:
            started = time.perf_counter()
            with Terminal([CUBE_TUI, "watch", root]) as terminal:
                shown = until_shown(terminal, f"{self.episodes:,} episodes") - started
                checks.append(max(shown, until_shown(terminal, final_count(self.episodes)) - started))
            return shown

        shown, empty, walk = medians(rows_and_totals, empty_app_time, lambda: walk_time(root))
        measured = f"{shown:.2f} s against {empty:.2f} s: {shown / empty:.1f}x"
        report(f"Warm open to rows and totals, {what}", "≤ 4x an empty Textual app", measured, shown <= 4 * empty)
        check = statistics.median(checks)
        measured = f"{check:.2f} s against a walk of {walk:.2f} s and an empty app of {empty:.2f} s"
        target = "≤ 2.5x a walk, or 4x an empty app if longer"
        report(f"Warm open until checked, {what}", target, measured, check <= max(2.5 * walk, 4 * empty))

    def _one_of_each(self, terminal: Terminal, word: str, narrowing: str, group: str) -> dict[tuple[str, str], float]:
        times = {}
        for name, shown in (("score", "SCORE↑"), ("episode", "EPISODE↑"), ("why", "WHY↑"), ("worst", "worst first ━")):
            times["Sort", name] = answer_time(terminal, ["o", name], shown)
        for text in ("status:failed", word, narrowing):
            times["Filter", text] = answer_time(terminal, ["/", text], f" {text} ━")
            times["Filter", "none"] = answer_time(terminal, ["/", "ctrl+u"], "/ filter ━")
        times["Group", "the usual keys"] = answer_time(terminal, [":", "aggregates"], "SCENARIO .*EPISODES")
        times["Group", group] = answer_time(terminal, ["=", group], f"{group.upper()} +EPISODES")
        times["Group", "the usual keys again"] = answer_time(terminal, ["=", "scenario and"], "SCENARIO .*EPISODES")
        terminal.type("escape")
        times["Group", "the list by status"] = answer_time(terminal, ["=", "status"], "Episodes by status")
        terminal.type("=", "run or", "enter")
        return times

    def append(self) -> None:
        def cost(calls: int) -> tuple[float, float]:
            """Return the milliseconds that one append takes: of all the dashboard's CPU, and until its row shows it."""
            lines = data.trajectory(0, calls + 100).splitlines(keepends=True)
            path = data.write(os.path.join(self.home, f"grows-{calls}", "run.jsonl"), "".join(lines[: 2 + 2 * calls]))
            with Terminal([CUBE_TUI, "watch", os.path.dirname(path)], (120, 24)) as terminal:
                until_shown(terminal, rf" {calls:,}\b")
                terminal.linger(3)
                before = cpu_seconds(terminal)
                delays = []
                for number in range(calls + 1, calls + 61):
                    started = time.perf_counter()
                    with open(path, "a", encoding="ascii") as file:
                        file.write("".join(lines[2 * number : 2 * number + 2]))
                    delays.append(until_shown(terminal, rf"● .* {number:,}\b") - started)
                    terminal.linger(0.15)
                return (cpu_seconds(terminal) - before) / 60 * 1e3, statistics.median(delays) * 1e3

        short, short_delay = cost(200)
        long, long_delay = cost(20_000)
        report(
            "One append to 20,000 steps",
            "≤ 2x the cost at 200",
            f"{long:.0f} ms of CPU against {short:.0f} ms: {long / short:.1f}x; "
            f"shown after {long_delay:.0f} ms against {short_delay:.0f} ms",
            long <= 2 * short and long_delay <= 2 * short_delay,
        )

    def large_log(self) -> None:
        path = data.inspect_json(self.scratch)
        self.delete_index()
        started = time.perf_counter()
        with Terminal([CUBE_TUI, "watch", path]) as terminal, peak_megabytes(terminal) as peak:
            terminal.type("1")
            took = until_shown(terminal, final_count(18_500)) - started
            terminal.linger(1)
        measure = f"A {os.path.getsize(path) / 1e6:.0f} MB Inspect `.json`, listed"
        report(measure, "< 300 MB", f"at most {peak[0]:.0f} MB, in {took:.1f} s", peak[0] < 300)
