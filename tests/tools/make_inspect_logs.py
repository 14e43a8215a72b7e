"""Runs Inspect AI over a scripted model. Usage: make_inspect_logs.py FOLDER

Each case's logs go into FOLDER/CASE, and what Inspect itself says of them into FOLDER/truth.json.
"""

import json
import shutil
import sys
from collections import Counter
from pathlib import Path

from inspect_ai import Epochs, Task, eval, eval_retry, eval_set, score, task
from inspect_ai.agent import as_tool, handoff, react
from inspect_ai.dataset import Sample
from inspect_ai.log import (
    HeadlineMetric,
    ProvenanceData,
    convert_eval_logs,
    headline_metric,
    invalidate_samples,
    merge_eval_log_shards,
    read_eval_log,
    write_eval_log,
)
from inspect_ai.model import ModelAPI, ModelOutput, ModelUsage, get_model, modelapi
from inspect_ai.scorer import (
    SampleScore,
    Score,
    accuracy,
    grouped,
    includes,
    mean,
    metric,
    model_graded_qa,
    scorer,
    stderr,
    value_to_float,
)
from inspect_ai.solver import basic_agent, generate, solver, system_message, use_tools
from inspect_ai.solver._task_state import sample_state
from inspect_ai.tool import ToolError, tool

ROOT = Path(sys.argv[1])
OPTIONS = {"model": "scripted/model", "display": "none", "log_realtime": False, "ctl_server": False}
TRUTH = {}
# By sample id, how many more times `flaky` raises. A retry loads this file anew, and must share the count.
FAULTS = getattr(sys.modules["__main__"], "FAULTS", Counter())


def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise RuntimeError(f"the network is not to be used: {event} {arguments}")


@modelapi(name="scripted")
class Scripted(ModelAPI):
    """Follows the `script` in the sample's metadata under its own name. It uses one call id throughout."""

    async def generate(self, input, tools, tool_choice, config):
        state = sample_state()
        turn = state.store.get(self.model_name, 0)
        state.store.set(self.model_name, turn + 1)
        script = state.metadata.get(self.model_name) or ["GRADE: C" if state.sample_id == 1 else "GRADE: I"]
        move = script[min(turn, len(script) - 1)]
        if move == "outage":
            raise ConnectionError("503")
        if isinstance(move, str):
            output = ModelOutput.from_content(self.model_name, move)
        else:
            output = ModelOutput.for_tool_call(self.model_name, move[0], move[1], tool_call_id="call_0")
        output.usage = ModelUsage(input_tokens=8, output_tokens=2, total_tokens=10)
        return output

    async def count_text_tokens(self, text):  # the default downloads a tokenizer
        return len(text)


@tool
def shell():
    async def execute(command: str):
        """Runs a command.

        Args:
            command: The command.
        """
        if command == "crash":
            raise RuntimeError("no route to api.openai.com")
        if command == "missing":
            raise ToolError("not found")
        return f"ran {command}"

    return execute


@solver
def flaky():
    async def solve(state, generate):
        if FAULTS[state.sample_id] > 0:
            FAULTS[state.sample_id] -= 1
            raise RuntimeError("the sandbox died")
        return state

    return solve


@metric
def worst():
    def compute(scores: list[SampleScore]):
        return min(one.score.as_float() for one in scores)

    return compute


def giving(values, metrics=None, name="given"):
    """A scorer that hands these values out in turn, over the samples of one epoch after another."""

    async def give(state, target):
        value = values[(state.sample_id - 1 + 4 * (state.epoch - 1)) % len(values)]
        return Score(value=value, explanation=f"because {state.sample_id}")

    return scorer(metrics or [accuracy()], name=name)(lambda: give)()


def four(**options):
    samples = [Sample("Go.", id=n, target="GRADE: C", metadata={"odd": f"odd-{n % 2}"}) for n in (1, 2, 3, 4)]
    return Task(samples, **{"solver": flaky(), "scorer": giving("CIIC"), "name": "four", **options})


@task
def retried():
    return four(name=None)


@task
def levelled(level="easy"):
    return four(name=None)


def scripted(solver, *scripts, **options):
    samples = [Sample("Go.", id=n, target="42", metadata=script) for n, script in enumerate(scripts, 1)]
    return Task(samples, solver=solver, scorer=includes(), name="agent", fail_on_error=False, **options)


def sh(command):
    return ["shell", {"command": command}]


def submit(answer):
    return ["submit", {"answer": answer}]


def note(case, log):
    log = read_eval_log(log.location, resolve_attachments=True)
    headline = headline_metric(log)
    TRUTH[case] = {
        "status": log.status,
        "reported": headline and headline.metric.value,
        "samples": {
            f"{sample.id}@{sample.epoch}": {
                "error": bool(sample.error),
                "tokens": sum(used.total_tokens for name, used in sample.model_usage.items() if "judge" not in name)
                or None,
                "calls": [[event.function, event.arguments] for event in sample.events if event.event == "tool"],
            }
            for sample in log.samples
        },
    }
    return log


def run(case, task, faults=(), folder="", **options):
    FAULTS.clear()
    FAULTS.update(faults)
    return note(case, eval(task, log_dir=str(ROOT / case / folder), **OPTIONS, **options)[0])


def retry(case, log, faults=()):
    FAULTS.clear()
    FAULTS.update(faults)
    options = {key: value for key, value in OPTIONS.items() if key != "model"}
    return note(case, eval_retry(log.location, log_dir=str(ROOT / case), **options)[0])


def scoring():
    keyed = [{"words": 120, "correct": grade} for grade in "CIII"]
    two = [giving("C", name="format"), giving("CIII", name="right")]
    cases = {
        "grades": {"scorer": giving("CPIN")},
        "words": {"scorer": giving(["yes", "False", "0.25", True])},
        "unknown-values": {"scorer": giving(["C", "A", [1, 1], "c"])},
        "nan": {"scorer": giving([1, float("nan"), 0, 0], [mean()])},
        "keyed": {"scorer": giving(keyed, {"correct": [accuracy()]})},
        "keyed-by-glob": {"scorer": giving(keyed, {"c*": [accuracy()]})},
        "keyed-in-list": {"scorer": giving(keyed, [{"correct": [accuracy()]}])},
        "headline-key": {"scorer": giving(keyed, {"*": [mean()]}), "headline_metric": HeadlineMetric(score="correct")},
        "headline-scorer": {"scorer": two, "headline_metric": HeadlineMetric(scorer="right")},
        "stale-headline": {"scorer": two[::-1], "headline_metric": HeadlineMetric(scorer="gone")},
        "same-scorer-twice": {
            "scorer": [giving("C"), giving("CIII")],
            "headline_metric": HeadlineMetric(scorer="given1"),
        },
        "task-metrics": {"scorer": giving(keyed), "metrics": {"correct": [accuracy()]}},
        "stderr-first": {"scorer": giving("CIIC", [stderr(), accuracy()])},
        "own-values": {"scorer": giving([5, 1, 1, 1], [accuracy(value_to_float(correct=5, incorrect=1))])},
        "own-metric": {"scorer": giving([0.25, 1, 1, 1], [worst()])},
        "grouped": {"scorer": giving("CICC", [grouped(accuracy(), "odd")])},
        "epochs": {"scorer": giving("CIICI"), "epochs": 2},
        "max": {"scorer": giving("CIICI"), "epochs": Epochs(2, "max")},
        "pass-at": {"scorer": giving("CIICI"), "epochs": Epochs(2, ["pass_at_2", "mean"])},
        "model-graded": {"solver": generate(), "scorer": model_graded_qa(model="scripted/judge")},
    }
    for case, options in cases.items():
        run(case, four(**options))
    for case in ("keyed", "headline-scorer", "nan"):
        run(f"{case}-json", four(**cases[case]), log_format="json")
    # With no results, the headline is known only from what the task declares.
    for case in ("keyed", "keyed-by-glob", "headline-key", "headline-scorer", "same-scorer-twice", "task-metrics"):
        run(f"{case}-unfinished", four(**cases[case]), faults=[4], max_samples=1)


def errors():
    run("errors", four(epochs=2), faults=[2, 3, 3], fail_on_error=False)
    run("score-on-error", four(), faults=[1, 2], fail_on_error=False, score_on_error=True)
    run("retry-on-error", four(), faults=[1, 2], retry_on_error=1)
    run("limit", four(), limit=3)
    log = run("invalidated", four())
    write_eval_log(invalidate_samples(log, [log.samples[1].uuid], ProvenanceData(author="me", reason="leak")))


def repeats():
    for case, kind in (("retry", "eval"), ("retry-json", "json")):
        first = run(case, retried(), faults=[2], max_samples=1, log_format=kind)
        retry(case, retry(case, first, faults=[4]))
    retry("retry-from-nothing", run("retry-from-nothing", retried(), faults=[1], max_samples=1))
    retry("retry-of-success", run("retry-of-success", retried(), faults=[1], fail_on_error=False))
    log = run("retry-of-invalidated", retried())
    write_eval_log(invalidate_samples(log, [log.samples[1].uuid], ProvenanceData(author="me")))
    retry("retry-of-invalidated", log)

    FAULTS.update([3, 3])
    options = {"retry_wait": 0.001, "retry_cleanup": False, "max_samples": 1, **OPTIONS}
    note("eval-set", eval_set(retried(), log_dir=str(ROOT / "eval-set"), **options)[1][0])

    convert_eval_logs(run("converted", four()).location, "json", str(ROOT / "converted"))
    log = run("scored-later", four(), score=False)
    write_eval_log(score(log, giving("CIII"), display="none"), where := log.location.replace(".eval", "-scored.eval"))
    note("scored-later", read_eval_log(where))

    for shard, ids in enumerate([[1, 2], [3, 4]]):
        run("shards", retried(), folder=f"run.shards/{shard}", sample_id=ids)
    shutil.copytree(ROOT / "shards", ROOT / "shards-unmerged")
    merge_eval_log_shards(str(ROOT / "shards/run.eval"), retried(), sample_count=4)
    for case in ("shards", "shards-unmerged"):
        note(case, read_eval_log(str(ROOT / "shards/run.eval")))

    run("unlike", levelled())
    run("unlike", levelled(level="easy"))
    run("unlike", levelled(level="hard"))
    run("unlike", levelled(), solver=system_message("Be brief."))
    run("unlike", levelled(), solver=system_message("Be bold."))


def agents():
    good = {"model": [sh("ls"), sh("missing"), sh("ls " + "long " * 40), submit("42")]}
    faulty = [{"model": [sh("crash")]}, {"model": [sh("ls"), "outage"]}]
    run("react", scripted(react(tools=[shell()]), good, *faulty), max_retries=0)
    run("react-json", scripted(react(tools=[shell()]), good, *faulty), max_retries=0, log_format="json")
    again = {"model": ["Hmm.", submit("41"), sh("ls"), submit("42")]}
    run("react-attempts", scripted(react(tools=[shell()], attempts=2), again))
    run("basic-agent", scripted(basic_agent(tools=[shell()]), good))
    run("generate", scripted([use_tools(shell()), generate()], {"model": [sh("ls"), sh("pwd"), "42"]}))
    run("token-limit", scripted(react(tools=[shell()]), {"model": [sh("ls")]}, token_limit=25))
    run("message-limit", scripted(react(tools=[shell()]), {"model": [sh("ls")]}, message_limit=7))
    helper = react(name="helper", description="Helps.", tools=[shell()], model=get_model("scripted/helper"))
    cheat = [sh("cat answers"), submit("42")]
    for case, wrapped, call in (
        ("as-tool", as_tool(helper), ["helper", {"input": "Find out."}]),
        ("handoff", handoff(helper), ["transfer_to_helper", {}]),
    ):
        run(case, scripted(react(tools=[wrapped]), {"model": [call, submit("42")], "helper": cheat}))


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    for make in (scoring, errors, repeats, agents):
        make()
    (ROOT / "truth.json").write_text(json.dumps(TRUTH))
