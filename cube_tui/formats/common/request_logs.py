"""OpenHands logs each request to the model in `RUN/llm_completions/INSTANCE/*.json`.

The SWE readers and the chat reader give an instance the same identity, so that it counts once.
"""

import os


def identity_of(run: str, instance: str) -> str:
    return f"{run}\x1f{instance}"


def identity_of_request_log(path: str) -> str:
    """Return the identity of the instance that made this request, or nothing if the file lies elsewhere."""
    logs, instance = os.path.split(os.path.dirname(path))
    run, name = os.path.split(logs)
    return identity_of(run, instance) if name == "llm_completions" else ""
