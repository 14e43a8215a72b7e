"""Gather a file's spans by trace. Any later line may add to a trace, so all are held, packed, to the file's end."""

import pickle
from collections.abc import Iterable, Iterator

from msgspec import Struct, msgpack

from cube_tui.formats.io.decoding import Corrupt, cause_of
from cube_tui.formats.io.records import Record, RecordErrors
from cube_tui.formats.otlp.collected import spans_of
from cube_tui.formats.otlp.spans import Detail, Span, span_from
from cube_tui.formats.otlp.trace import episode_of
from cube_tui.model.episode import Episode

Place = tuple[int, int, int]
_encode, _decode = msgpack.Encoder().encode, msgpack.Decoder(list[Span]).decode


class SpanBatch(Struct, gc=False):
    """A batch holds the spans of one trace in one record."""

    trace: str
    spans: bytes | None  # This is None if another trace is wanted.
    is_episode: bool
    line: int
    bookmark: Place | None


class _Trace(Struct, gc=False):
    first: Place | None  # This is the bookmark of its first line.
    batches: list[bytes]
    last_line: int = 0
    is_episode: bool = False  # A file may also hold the traces of health checks and databases.


def batches_in(
    found: Iterable[Record], record_errors: RecordErrors, detail: Detail, wanted: set[str] | None
) -> Iterator[SpanBatch]:
    for record in found:
        by_trace: dict[str, list[Span]] = {}
        try:
            for exported in spans_of(record.value):
                if not (exported.trace and exported.id):
                    raise Corrupt("a span has no id, or no trace id")
                spans = by_trace.setdefault(exported.trace, [])
                if wanted is None or exported.trace in wanted:
                    spans.append(span_from(exported, detail))
            batches = [
                SpanBatch(name, _packed(spans), any(map(_is_agent_work, spans)), record.line, record.location)
                for name, spans in by_trace.items()
            ]
        except Exception as error:
            record_errors.add(f"{record.place}: {cause_of(error)}")
        else:
            yield from batches


def _is_agent_work(span: Span) -> bool:
    return span.kind not in ("", "judge")


def _packed(spans: list[Span]) -> bytes | None:
    try:
        return _encode(spans) if spans else None
    except (OverflowError, UnicodeError):  # MessagePack holds neither a huge number nor half a surrogate pair.
        return pickle.dumps(spans)


def _unpacked(data: bytes) -> list[Span]:
    # No MessagePack array begins with the byte that a pickle begins with.
    return pickle.loads(data) if data.startswith(pickle.PROTO) else _decode(data)


class Traces:
    """This holds the packed spans of a file's traces, and makes episodes of them."""

    def __init__(self, detail: Detail) -> None:
        self.detail = detail
        self.by_id: dict[str, _Trace] = {}
        self.record_errors = RecordErrors()
        self.yielded: set[str] = set()
        self.size = 0
        self.has_others = False  # This says whether the file has traces other than the wanted one.

    def add(self, found: Iterable[SpanBatch]) -> list[str]:
        """Add the batches, and return the ids of the episodes that they belong to."""
        touched: dict[str, None] = {}
        for batch in found:
            if batch.spans is None:
                self.has_others = True
                continue
            # Traces are in the order of their last spans, so that an append moves only those that it touches.
            name = batch.trace
            trace = self.by_id.pop(name, None) or _Trace(batch.bookmark, [])
            self.by_id[name] = trace
            touched.pop(name, None)
            trace.batches.append(batch.spans)
            trace.is_episode |= batch.is_episode
            trace.last_line = batch.line
            touched[name] = None
            self.size += len(batch.spans)
        return [name for name in touched if self.by_id[name].is_episode]

    def episode(self, name: str, may_grow: bool, errors: list[str]) -> Episode:
        spans = {span.id: span for batch in self.by_id[name].batches for span in _unpacked(batch)}
        episode = episode_of(name, spans, may_grow, with_steps=self.detail != "row")
        if errors:
            episode.calls_gap = episode.answer_gap = "the spans that cannot be read may be this trace's"
        return episode
