"""Has Inspect AI write eval sets, chunked logs and edited logs. Usage: make_inspect_sets.py FOLDER

Each case's logs go into FOLDER/CASE, and what is known of them into FOLDER/truth.json.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

from inspect_ai import Task, eval, eval_retry, eval_set, task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.log import ProvenanceData, exclude_samples, headline_metric, read_eval_log, write_eval_log
from inspect_ai.log._recorders.chunked import convert_eval_logs_to_chunked
from inspect_ai.model import ModelAPI, ModelCost, ModelInfo, ModelOutput, ModelUsage, modelapi, set_model_info
from inspect_ai.scorer import includes, model_graded_qa
from inspect_ai.solver import generate, solver
from make_inspect_logs import refuse_network, shell

ROOT = Path(sys.argv[1])
OPTIONS = {"display": "none", "log_realtime": False, "ctl_server": False, "max_samples": 1}
SET_OPTIONS = {**OPTIONS, "retry_wait": 0.001, "max_tasks": 1}
MODELS = ["priced/one", "priced/two"]
TRUTH = {}
# A retry loads this file anew, and must share the count of requests and of each sample's crashes to come.
COUNTS = getattr(sys.modules["__main__"], "COUNTS", Counter())


@modelapi(name="priced")
class Priced(ModelAPI):
    """Each request takes 10 tokens and costs a dollar."""

    async def generate(self, input, tools, tool_choice, config):
        COUNTS["requests"] += 1
        if not tools:
            output = ModelOutput.from_content(self.model_name, "GRADE: C")
        elif len(input) < 6:
            output = ModelOutput.for_tool_call(self.model_name, "shell", {"command": "ls " + "long " * 40})
        else:
            output = ModelOutput.for_tool_call(self.model_name, "submit", {"answer": "GRADE: C"})
        output.usage = ModelUsage(input_tokens=10, output_tokens=0, total_tokens=10)
        return output

    async def count_text_tokens(self, text):  # The default downloads a tokenizer.
        return len(text)


@solver
def unreliable():
    async def solve(state, generate):
        state = await generate(await generate(state))
        if COUNTS[state.sample_id] > 0:
            COUNTS[state.sample_id] -= 1
            raise RuntimeError("the sandbox died")
        return state

    return solve


@solver
def rewriting():
    async def solve(state, generate):
        state.messages[-1].text = "Orchard Lane"
        return state

    return solve


def three(**options):
    samples = [Sample("Go.", id=n, target="GRADE: C" if n < 3 else "no", metadata={"n": n}) for n in (1, 2, 3)]
    return Task(samples, **{"solver": unreliable(), "scorer": includes(), **options})


@task
def chores(level="easy"):
    return three()


def note(case, log=None):
    headline = log and headline_metric(read_eval_log(log.location))
    TRUTH[case] = {"spent": COUNTS["requests"], "reported": headline and headline.metric.value}
    COUNTS.clear()


def run(case, task, **options):
    return eval(task, model=MODELS[0], log_dir=str(ROOT / case), **OPTIONS, **options)[0]


def run_set(case, **options):
    eval_set([chores(), chores(level="hard")], model=MODELS, log_dir=str(ROOT / case), **SET_OPTIONS, **options)


def die_after_one_task():
    from inspect_ai.hooks import Hooks, hooks

    @hooks(name="dies", description="Ends the process without warning.")
    class Dies(Hooks):
        async def on_task_end(self, data):
            os._exit(0)

    run_set("died")


def sets():
    subprocess.run([sys.executable, __file__, ROOT, "die"], check=True)
    for case, cleanup in (("retried-set", True), ("retried-set-with-its-logs", False)):
        COUNTS.update([2, 2, 3])
        run_set(case, retry_cleanup=cleanup)
        note(case)


def spend():
    COUNTS.update([1, 2])
    note("retry-on-error", run("retry-on-error", chores(), retry_on_error=1))
    COUNTS.update([2])
    first = run("retry-elsewhere/first", chores())
    note("retry-elsewhere", eval_retry(first.location, log_dir=str(ROOT / "retry-elsewhere/second"), **OPTIONS)[0])
    note("judged", run("judged", three(solver=generate(), scorer=model_graded_qa())))


def edits():
    COUNTS.update([2])
    log = read_eval_log(run("excluded", three(), epochs=2, fail_on_error=False).location)
    exclude_samples(log, [2, (3, 1)], ProvenanceData(author="me", reason="the task is faulty"))
    write_eval_log(log, edited := str(ROOT / "excluded/0-edited.eval"))  # The original stays beside it.
    note("excluded", read_eval_log(edited))
    note("rewritten", run("rewritten", three(solver=[generate(), rewriting()])))
    log = run("whole", three(solver=react(tools=[shell()])))
    convert_eval_logs_to_chunked(log.location, str(ROOT / "chunked"), chunk_size=3, attachments_chunk_bytes=100)
    note("chunked", log)


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    price = ModelCost(input=100_000, output=0, input_cache_write=0, input_cache_read=0)
    for model in MODELS:
        set_model_info(model, ModelInfo(cost=price))
    if sys.argv[2:]:
        die_after_one_task()
    for make in (sets, spend, edits):
        make()
    (ROOT / "truth.json").write_text(json.dumps(TRUTH))
