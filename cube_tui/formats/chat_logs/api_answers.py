"""Put a provider's response that has no request beside it into the shape of a logged request."""

from typing import Any

from cube_tui.formats.io.values import mapping, to_str

_USER_KEYS = ("id", "input", "reward", "metadata")
_NEVER_RUN = ("canceled", "expired")


def as_logged_request(record: dict[str, Any]) -> dict[str, Any] | None:
    """Convert a line of a batch's output or a bare response of the Responses API. Return None for anything else."""
    if "custom_id" in record:
        return _batch_line_as_request(record)
    if record.get("object") == "response" and "output" in record:
        return {**{key: record[key] for key in _USER_KEYS if key in record}, "response": record}
    return None


def _batch_line_as_request(line: dict[str, Any]) -> dict[str, Any] | None:
    result = mapping(line, "result")
    response = mapping(line, "response")
    kind = result.get("type")
    if kind in ("succeeded", "errored", *_NEVER_RUN):  # This is Anthropic's batch format.
        answer = result.get("message")
        error = mapping(result, "error", "error") or result.get("error")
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
