"""Measure one JSON Lines file of many episodes: listing it, opening one episode, and appending one."""

import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

import psutil

from cube_tui.client.pipe import PipeClient
from cube_tui.protocol.answers import Opened, Window
from cube_tui.protocol.requests import ListEpisodes, OpenEpisode, Query, Sources
from measuring import Bench, medians, peak_of, report, seconds
from terminal import CUBE_TUI

JSON_LOOP = "import json, sys\nfor line in open(sys.argv[1], 'rb'): json.loads(line)"
_WORDS = "the order was not found in table so I will look at its history and then check each status".split()  # noqa: SIM905


def chat_line(number: int) -> str:
    """Return a rollout of 10 kB, with twelve calls and their results."""
    rng = random.Random(number % 500)

    def words(count: int) -> str:
        return "\n".join(" ".join(rng.choices(_WORDS, k=10)) for _ in range(count // 10))

    messages = [{"role": "system", "content": words(200)}, {"role": "user", "content": f"Case {number}: {words(40)}"}]
    for step in range(12):
        function = {"name": f"tool_{rng.randrange(9)}", "arguments": json.dumps({"order": step, "note": words(10)})}
        call = {"id": f"call_{step}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": words(20), "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": words(80)})
    messages.append({"role": "assistant", "content": words(40)})
    fields = {"task_id": f"task-{number // 4}", "trial": number % 4 + 1, "model": "m", "reward": float(number % 3 > 0)}
    return json.dumps({**fields, "metadata": {"topic": f"topic-{number % 7}"}, "messages": messages}) + "\n"


def chat_log(folder: str, episodes: int) -> str:
    path = os.path.join(folder, f"chat-{episodes}", "rollouts.jsonl")
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path + ".part", "w", encoding="ascii") as file:
            file.writelines(map(chat_line, range(episodes)))
        os.replace(path + ".part", path)
    return path


def _total(measure: Callable[[psutil.Process], float]) -> float:
    """Add up a measure over every process that this one has started."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += measure(process)
    return total


def peak_of_children() -> contextlib.AbstractContextManager[list[float]]:
    return peak_of(lambda: _total(lambda process: process.memory_info().rss) / 1e6, every=0.1)


def until_listed(client: PipeClient, episodes: int) -> Window:
    deadline = time.monotonic() + 120
    while True:
        window = client.ask(ListEpisodes(Query(), place=episodes // 2, count=1), Window)
        if window.size == episodes:
            return window
        if time.monotonic() > deadline:
            raise TimeoutError(f"{window.size:,} of {episodes:,} are listed")
        time.sleep(0.02)


@contextlib.contextmanager
def watching_folder_of(path: str) -> Iterator[PipeClient]:
    with PipeClient(Sources(paths=(os.path.dirname(path),), watch=True)) as client:
        client.listen(lambda news: None)
        yield client


class Logs(Bench):
    @property
    def lines(self) -> int:
        return self.episodes // 10

    def chat_listed(self) -> None:
        path = chat_log(self.scratch, self.lines)
        what = f"{self.lines:,} episodes in {os.path.getsize(path) / 1e6:,.0f} MB of JSON Lines"

        def status() -> float:
            self.delete_index()
            return seconds(CUBE_TUI, "status", "--json", path)

        listed, loop = medians(status, lambda: seconds(sys.executable, "-c", JSON_LOOP, path), times=3)
        measured = f"{listed:.1f} s against {loop:.1f} s: {listed / loop:.2f}x"
        report(f"Cold `status`, {what}", "≤ a `json.loads` loop", measured, listed <= loop)
        with peak_of_children() as headless:
            status()
        self.delete_index()
        with peak_of_children() as watched, watching_folder_of(path) as client:
            until_listed(client, self.lines)
        measured = f"at most {headless[0]:.0f} MB in `status`, and {watched[0]:.0f} MB in the dashboard's service"
        report(f"Memory, {what}", "< 500 MB", measured, max(*headless, *watched) < 500)

    def chat_opened(self) -> None:
        path = chat_log(self.scratch, self.lines)
        with watching_folder_of(path) as client:
            row = until_listed(client, self.lines).rows[0]
            time.sleep(3)  # The index is saved meanwhile.
            before = _total(lambda process: process.io_counters().read_chars)
            started = time.perf_counter()
            assert client.ask(OpenEpisode(row.key), Opened).episode.calls
            took = time.perf_counter() - started
            read = (_total(lambda process: process.io_counters().read_chars) - before) / 1e6
        command = [CUBE_TUI, "show", path, "--episode", row.id]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        measured = f"{took * 1e3:.0f} ms, reading {read:.1f} MB; a warm `show` takes {seconds(*command):.2f} s"
        report(f"Opening one of {self.lines:,} episodes in a file", "Reads under 5 MB", measured, read < 5)

    def chat_appended(self) -> None:
        def cost(episodes: int) -> float:
            """Return the CPU milliseconds that one append costs all of the service's processes."""
            path = chat_log(self.scratch, episodes)
            size = os.path.getsize(path)
            self.delete_index()
            try:
                with watching_folder_of(path) as client, open(path, "ab", buffering=0) as file:
                    until_listed(client, episodes)
                    costs = []
                    for number in range(episodes, episodes + 50):
                        before = _total(lambda process: sum(process.cpu_times()[:2]))
                        file.write(chat_line(number).encode())
                        until_listed(client, number + 1)
                        time.sleep(0.1)
                        costs.append(_total(lambda process: sum(process.cpu_times()[:2])) - before)
                return statistics.mean(costs) * 1e3
            finally:
                os.truncate(path, size)

        few, many = cost(self.lines // 100), cost(self.lines)
        measured = f"{many:.0f} ms of CPU against {few:.0f} ms: {many / few:.1f}x"
        report(
            f"One append to {self.lines:,} episodes",
            f"≤ 3x the cost at {self.lines // 100:,}",
            measured,
            many <= 3 * few,
        )
