"""Tell whether the model's service failed, by where the exception was raised and never by words in its message."""

import re

from cube_tui.model.episode import Failure, Status

_CLIENTS = r"(?:litellm|openai|anthropic|cohere|groq|mistralai|ollama|together|google[./\\]genai)"
_CLIENT_MODULE = re.compile(rf"{_CLIENTS}\.")
_CLIENT_FRAME = re.compile(rf'^  File "[^"\n]*-packages[/\\]{_CLIENTS}[/\\]', re.MULTILINE)
_RAISED = re.compile(r"^([A-Za-z_][\w.]*)(?::|$)", re.MULTILINE)
_LITELLM_MESSAGE = re.compile(r"litellm\.\w+: ")  # LiteLLM starts every message with the exception's name.
_CLIENT_NAME = re.compile(r"(RateLimit|Authentication|API\w+)Error")


def error_status(error: Failure) -> Status:
    return Status.PROVIDER_ERROR if _raised_by_a_client(error) else Status.ERROR


def _raised_by_a_client(error: Failure) -> bool:
    if _CLIENT_MODULE.match(error.type) or _LITELLM_MESSAGE.match(error.message):
        return True
    # Earlier tracebacks of a chain are of what was going on, such as a request that a timeout cut off.
    _, found, last = error.traceback.rpartition("Traceback (most recent call last):")
    if found and (raised := _RAISED.search(last)):
        return bool(_CLIENT_MODULE.match(raised[1]) or _CLIENT_FRAME.search(last, 0, raised.start()))
    return _CLIENT_NAME.fullmatch(error.type) is not None
