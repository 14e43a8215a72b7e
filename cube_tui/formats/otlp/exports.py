"""Takes the spans out of an export: OTLP's JSON, Jaeger's, or what an SDK prints on the console."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from cube_tui.formats.decoding import Corrupt, label, mapping, mappings, unix_time
from cube_tui.model.episode import finite

BATCHES = ("resourceSpans", "batches", "resource_spans")
_SCOPES = ("scopeSpans", "instrumentationLibrarySpans", "scope_spans", "instrumentation_library_spans")
_BASE64_ID = re.compile(r"[\w+/-]{11}=|[\w+/-]{22}==", re.ASCII)
_REMOTE_PARENT = 0x200

Attributes = dict[str, Any]


class Exported(Struct):
    """A span, whatever it is about."""

    trace: str
    id: str
    parent: str
    name: str
    start: float | None
    end: float | None
    attributes: Attributes
    events: list[tuple[str, Attributes]]
    service: str
    fault: str | None  # the message, if its status is an error
    entry: bool  # its parent, if it has one, is another process's


def is_export(value: Any) -> bool:
    """Whether `spans_in` can take it apart."""
    if not isinstance(value, dict):
        return False
    if "trace_id" in mapping(value, "context"):
        return "attributes" in value and "start_time" in value
    if "traceID" in value:
        return "spans" in value and "processes" in value
    return any(key in value for key in _SCOPES) or any(map(is_export, mappings(_inner(value))[:1]))


def _inner(value: dict[str, Any]) -> Any:
    if isinstance(wrapped := value.get("trace") or value.get("result"), dict):
        return [wrapped]
    return next((value[key] for key in (*BATCHES, "data") if key in value), None)


def spans_in(value: Any) -> Iterator[Exported]:
    if not isinstance(value, dict):
        raise Corrupt("an export must be an object")
    if "trace_id" in mapping(value, "context"):
        yield _printed(value)
    elif "traceID" in value:
        yield from (_jaeger(span, mapping(value, "processes")) for span in _objects(value.get("spans"), "spans"))
    elif (inner := _inner(value)) is not None:
        for part in _objects(inner, "resourceSpans"):
            yield from spans_in(part)
    else:  # one resource's spans, or the metrics and logs that a collector writes into the same file
        service = label(_attributes(mapping(value, "resource").get("attributes")).get("service.name"))
        for key in _SCOPES:
            for scope in _objects(value.get(key), key):
                yield from (_otlp(span, service) for span in _objects(scope.get("spans"), "spans"))


def _objects(value: Any, name: str) -> list[dict[str, Any]]:
    if not (value is None or (isinstance(value, list) and len(mappings(value)) == len(value))):
        raise Corrupt(f"{name} must be a list of objects")
    return value or []


def _otlp(span: dict[str, Any], service: str) -> Exported:
    status, flags = mapping(span, "status"), span.get("flags")
    return Exported(
        trace=_id(span.get("traceId", span.get("trace_id"))),
        id=_id(span.get("spanId", span.get("span_id"))),
        parent=_id(span.get("parentSpanId", span.get("parent_span_id"))),
        name=label(span.get("name")),
        start=_seconds(span.get("startTimeUnixNano", span.get("start_time_unix_nano")), 1e9),
        end=_seconds(span.get("endTimeUnixNano", span.get("end_time_unix_nano")), 1e9),
        attributes=_attributes(span.get("attributes")),
        events=[(label(one.get("name")), _attributes(one.get("attributes"))) for one in mappings(span.get("events"))],
        service=service,
        fault=label(status.get("message")) if status.get("code") in (2, "2", "STATUS_CODE_ERROR", "ERROR") else None,
        entry=span.get("kind") in (2, "SPAN_KIND_SERVER") or (isinstance(flags, int) and bool(flags & _REMOTE_PARENT)),
    )


def _printed(span: dict[str, Any]) -> Exported:
    status = mapping(span, "status") or {"description": span.get("status_message"), **span}
    return Exported(
        trace=_id(span["context"]["trace_id"]),
        id=_id(span["context"].get("span_id")),
        parent=_id(span.get("parent_id")),
        name=label(span.get("name")),
        start=unix_time(span.get("start_time")),
        end=unix_time(span.get("end_time")),
        attributes={"openinference.span.kind": span.get("span_kind")} | mapping(span, "attributes"),
        events=[(label(event.get("name")), mapping(event, "attributes")) for event in mappings(span.get("events"))],
        service=label(mapping(span, "resource", "attributes").get("service.name")),
        fault=label(status.get("description")) if status.get("status_code") == "ERROR" else None,
        entry=span.get("kind") == "SpanKind.SERVER",
    )


def _jaeger(span: dict[str, Any], processes: dict[str, Any]) -> Exported:
    tags, logs = _attributes(span.get("tags")), [_attributes(log.get("fields")) for log in mappings(span.get("logs"))]
    start, seconds = _seconds(span.get("startTime"), 1e6), _seconds(span.get("duration"), 1e6)
    failed = tags.get("error") is True or tags.get("otel.status_code") == "ERROR"
    return Exported(
        trace=_id(span.get("traceID")),
        id=_id(span.get("spanID")),
        parent=next((_id(reference.get("spanID")) for reference in mappings(span.get("references"))), ""),
        name=label(span.get("operationName")),
        start=start,
        end=None if start is None else start + (seconds or 0),
        attributes=tags,
        events=[(label(fields.get("event")), fields) for fields in logs],
        service=label(mapping(processes, label(span.get("processID"))).get("serviceName")),
        fault=label(tags.get("otel.status_description")) if failed else None,
        entry=tags.get("span.kind") == "server",
    )


def _id(value: Any) -> str:
    """As hexadecimal, which is how every viewer shows it. Protobuf's own JSON has base64."""
    text = label(value)
    if text.endswith("=") and _BASE64_ID.fullmatch(text):
        text = base64.urlsafe_b64decode(text).hex()
    text = text.removeprefix("0x")
    return text if text.strip("0") else ""


def _seconds(value: Any, per_second: float) -> float | None:
    number = finite(number_in(value))
    return number / per_second if number else None


def number_in(value: Any) -> Any:
    """JSON carries 64-bit numbers as strings."""
    if isinstance(value, str):
        try:
            return int(value) if value.isdecimal() else float(value)
        except ValueError:
            return value
    return value


def _attributes(pairs: Any) -> Attributes:
    if isinstance(pairs, dict):
        return pairs
    try:  # nearly all values are strings, and this is where a large file's time goes
        return {str(pair["key"]): (value := pair["value"]).get("stringValue") or _value(value) for pair in pairs}
    except (AttributeError, KeyError, TypeError):
        return {label(pair.get("key")): _value(pair.get("value")) for pair in mappings(pairs)}


def _value(typed: Any) -> Any:
    if not isinstance(typed, dict):
        return typed
    for kind, value in typed.items():
        if isinstance(value, dict):
            values = value.get("values")
            return list(map(_value, mappings(values))) if kind.startswith("array") else _attributes(values)
        if value is not None:
            return number_in(value) if kind.startswith(("int", "double")) else value
    return None
