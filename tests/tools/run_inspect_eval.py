"""A real eval that stops halfway. Usage: run_inspect_eval.py FOLDER eval|json|shared|retry

Samples 1 and 2 reach the log. 3 ends and stays in the buffer. 4 waits in a tool and 5 in the model, until there is a
file named `go` in the current folder.
"""

import os
import sys

import anyio
from inspect_ai import Task, eval, eval_retry, task
from inspect_ai.agent import as_tool, react
from inspect_ai.dataset import Sample
from inspect_ai.log import list_eval_logs
from inspect_ai.model import ModelAPI, ModelOutput, ModelUsage, modelapi
from inspect_ai.scorer import includes
from inspect_ai.solver._task_state import sample_state
from inspect_ai.tool import tool


async def held():
    while not os.path.exists("go"):
        await anyio.sleep(0.05)


@modelapi(name="halting")
class Halting(ModelAPI):
    async def generate(self, input, tools, tool_choice, config):
        number, turn = sample_state().sample_id, sum(message.role == "assistant" for message in input)
        is_helper = all(one.name != "helper" for one in tools)
        if turn and number == 5:
            await held()
        if turn:
            call = "submit", {"answer": "no" if number == 2 else "yes"}
        elif number == 4 and not is_helper:
            call = "helper", {"input": "Have a look."}
        else:
            call = "shell", {"command": "wait" if number == 4 else "ls " + "x" * 300}
        output = ModelOutput.for_tool_call(self.model_name, *call)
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
        if command == "wait":
            await held()
        return f"ran {command}"

    return execute


@task
def halfway():
    helper = react(name="helper", description="Helps.", tools=[shell()])
    samples = [Sample(f"Task {number}. " + "Say yes. " * 20, target="yes", id=number) for number in range(1, 6)]
    return Task(samples, solver=react(tools=[shell(), as_tool(helper)]), scorer=includes())


def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        raise RuntimeError(f"the network is not to be used: {event} {arguments}")


if __name__ == "__main__":
    sys.addaudithook(refuse_network)
    folder, kind = sys.argv[1:]
    options = {"log_dir": folder, "display": "none", "ctl_server": False, "max_samples": 2, "log_buffer": 2}
    if kind == "retry":
        eval_retry(list_eval_logs(folder)[0], **options)
    else:
        log_format, shared = "json" if kind == "json" else "eval", 1 if kind == "shared" else None
        eval(
            f"{os.path.relpath(__file__)}@halfway", "halting/model", log_format=log_format, log_shared=shared, **options
        )
