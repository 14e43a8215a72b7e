"""Gathers a file's spans by trace. Any later line may add to a trace, so all are held to the file's end, packed."""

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


class Batch(Struct, gc=False):
    """The spans of one trace in one record."""

    trace: str
    spans: bytes | None  # None if another trace is wanted
    is_episode: bool
    line: int
    bookmark: Place | None


class _Trace(Struct, gc=False):
    first: Place | None  # the bookmark of its first line
    batches: list[bytes]
    last_line: int = 0
    is_episode: bool = False  # a file may also hold the traces of health checks and databases


def batches_in(
    found: Iterable[Record], faults: RecordErrors, detail: Detail, wanted: set[str] | None
) -> Iterator[Batch]:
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
                Batch(name, _packed(spans), any(map(_is_work, spans)), record.line, record.location)
                for name, spans in by_trace.items()
            ]
        except Exception as error:
            faults.add(f"{record.place}: {cause_of(error)}")
        else:
            yield from batches


def _is_work(span: Span) -> bool:
    return span.kind not in ("", "judge")


def _packed(spans: list[Span]) -> bytes | None:
    try:
        return _encode(spans) if spans else None
    except (OverflowError, UnicodeError):  # MessagePack holds neither a huge number nor half a surrogate pair
        return pickle.dumps(spans)


def _unpacked(data: bytes) -> list[Span]:
    return pickle.loads(data) if data.startswith(pickle.PROTO) else _decode(data)  # no array begins so


class Traces:
    def __init__(self, detail: Detail) -> None:
        self.detail = detail
        self.by_id: dict[str, _Trace] = {}
        self.faults = RecordErrors()
        self.given: set[str] = set()
        self.size = 0
        self.has_others = False  # than the one that is wanted

    def add(self, found: Iterable[Batch]) -> list[str]:
        """Returns the episodes that these add to."""
        touched: dict[str, None] = {}
        for batch in found:
            if batch.spans is None:
                self.has_others = True
                continue
            # Traces are in the order of their last spans, so that an append moves only those that it touches.
            name = batch.trace
            trace = self.by_id[name] = self.by_id.pop(name) if name in self.by_id else _Trace(batch.bookmark, [])
            touched.pop(name, None)
            trace.batches.append(batch.spans)
            trace.is_episode |= batch.is_episode
            trace.last_line, touched[name] = batch.line, None
            self.size += len(batch.spans)
        return [name for name in touched if self.by_id[name].is_episode]

    def episode(self, name: str, may_grow: bool, errors: list[str]) -> Episode:
        spans = {span.id: span for batch in self.by_id[name].batches for span in _unpacked(batch)}
        episode = episode_of(name, spans, may_grow, with_steps=self.detail != "row")
        if errors:
            episode.calls_gap = episode.answer_gap = "the spans that cannot be read may be this trace's"
        return episode
