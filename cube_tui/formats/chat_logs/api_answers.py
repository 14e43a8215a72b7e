"""What a provider's API hands out with no request beside it, put into the shape of a logged request."""

from typing import Any

from cube_tui.formats.io.values import mapping, to_str

_OF_THE_USER = ("id", "input", "reward", "metadata")
_NEVER_RUN = ("canceled", "expired")


def unwrapped(record: dict[str, Any]) -> dict[str, Any] | None:
    """None unless it is a line of a batch's output, or a bare response of the Responses API."""
    if "custom_id" in record:
        return _of_a_batch(record)
    if record.get("object") == "response" and "output" in record:
        return {**{key: record[key] for key in _OF_THE_USER if key in record}, "response": record}
    return None


def _of_a_batch(line: dict[str, Any]) -> dict[str, Any] | None:
    result, response = mapping(line, "result"), mapping(line, "response")
    if (kind := result.get("type")) in ("succeeded", "errored", *_NEVER_RUN):  # Anthropic's
        answer, error = result.get("message"), mapping(result, "error", "error") or result.get("error")
        if kind != "succeeded":
            error = error or {"type": kind, "message": "the batch gave no answer to this request"}
    elif "status_code" in response or ("response" in line and to_str(line.get("id")).startswith("batch_req")):
        answer = mapping(response, "body")
        error = line.get("error") or answer.get("error")
        if not error and response.get("status_code") not in (200, None):
            error = {"type": "HTTPError", "message": f"status {response['status_code']}"}
    else:
        return None
    rest = {key: value for key, value in line.items() if key not in ("id", "custom_id", "result")}
    return {"task_id": line["custom_id"], **rest, "response": answer, "error": error}
