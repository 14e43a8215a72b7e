"""Runs verifiers' own command into the current folder, and prints the figures that its own code gives."""

import contextlib
import io
import json
import os
import sys
from pathlib import Path

from scripted_model import serve

os.environ |= {"PRIME_RUNS_MODE": "disabled", "SCRIPTED_KEY": "none"}
address = serve(lambda messages: {"content": "41" if messages[-1]["content"] == "wrong" else "42"})


def evaluate(name, *options):
    from verifiers.v1 import Trace, WireTaskData
    from verifiers.v1.cli.eval.main import main
    from verifiers.v1.configs.agent import WireAgentConfig
    from verifiers.v1.state import State
    from verifiers.v1.utils.format import format_mean
    from verifiers.v1.utils.trace_store import read_episodes

    sys.argv = [
        *("vf-eval", "quiz_for_verifiers", "--model", "scripted", "--no-push", "--no-rich"),
        *("--client.base-url", address, "--client.api-key-var", "SCRIPTED_KEY"),
        *("--env.agent.harness.id", "quiz_for_verifiers", "--env.agent.runtime.type", "subprocess"),
        *("--env.agent.timeout.scoring", "1", "--output-dir", ".", "--run.dir", name, *options),
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        main()
    episodes = read_episodes(Path(name), Trace[WireTaskData, State, WireAgentConfig])
    usages = [episode.usage for episode in episodes if episode.usage]

    def mean_of(some):
        traces = [trace for episode in some for trace in episode.traces]
        return format_mean(traces, lambda trace: trace.reward, digits=9).split()[0]

    return {
        "mean": mean_of(episodes),
        "means": [mean_of([episode]) for episode in episodes],
        "tasks": len({episode.task.key for episode in episodes}),
        "timeouts": sum(trace.is_timeout for episode in episodes for trace in episode.traces),
        "failed": sum(not episode.ok for episode in episodes),
        "tokens": sum(usage.total_tokens for usage in usages),
        "cost": sum(usage.cost for usage in usages),
    }


runs = {"plain": ("--num-rollouts", "2"), "best-of-n": ("--env.id", "best-of-n", "--env.n", "2")}
print(json.dumps({name: evaluate(name, *options) for name, options in runs.items()}))
