"""Has the OpenHands SDK hold and save conversations in the current folder, and prints its own figures for them."""

import contextlib
import json
import os
import sys

from scripted_model import call_of, serve

os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENHANDS_SUPPRESS_BANNER": "1", "DO_NOT_TRACK": "1"}
replies = []
address = serve(lambda messages: replies.pop(0))


def begin(name, **options):
    from openhands.sdk import LLM, Agent, Conversation

    prices = {"input_cost_per_token": 0.001, "output_cost_per_token": 0.002}
    llm = LLM(model="openai/scripted", base_url=address, api_key="none", num_retries=0, **prices)
    agent = Agent(llm=llm, tools=[])
    return Conversation(agent, workspace="workspace", persistence_dir=name, visualizer=None, **options)


def ask(conversation, question, *scripted):
    replies[:] = scripted
    conversation.send_message(question)
    conversation.run()


def figures(conversation):
    from openhands.sdk.conversation.response_utils import get_agent_final_response
    from openhands.sdk.event import ActionEvent

    events, metrics = conversation.state.active_branch(), conversation.conversation_stats.get_combined_metrics()
    conversation.close()
    return {
        "answer": get_agent_final_response(events),
        "tools": [event.tool_name for event in events if isinstance(event, ActionEvent)],
        "tokens": metrics.accumulated_token_usage.prompt_tokens + metrics.accumulated_token_usage.completion_tokens,
        "cost": metrics.accumulated_cost,
        "status": conversation.state.execution_status.value,
    }


def conversations():
    think = call_of("think", thought="Hm.")

    plain = begin("plain")
    ask(plain, "How many?", think, call_of("no_such_tool"), call_of("finish", message="41"))
    yield "plain", plain

    for name in ("went-back", "went-on"):
        branched = begin(name)
        ask(branched, "How many?", think, {"content": "41"})
        fork = branched.state.leaf_event_id
        ask(branched, "Are you sure?", call_of("finish", message="abandoned"))
        branched.navigate_to(fork)
        if name == "went-on":
            ask(branched, "Count again.", {"content": "43"})
        yield name, branched

    limited = begin("limited", max_iteration_per_run=1)
    ask(limited, "How many?", think)
    yield "limited", limited

    waiting = begin("not-run")
    waiting.send_message("How many?")
    yield "not-run", waiting


with contextlib.redirect_stdout(sys.stderr):
    found = {name: figures(conversation) for name, conversation in conversations()}
print(json.dumps(found))
