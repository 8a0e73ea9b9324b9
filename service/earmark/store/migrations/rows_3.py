"""The rows of store format 2, written again as format 3 holds them."""

import json
import secrets
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import sqlalchemy as sa

from earmark.arrays import TimedArray
from earmark.clock import STEP_SECONDS
from earmark.sources.files import display_name
from earmark.sources.names import folded, told_apart
from earmark.store.encoding import pack_array
from earmark.store.keys import key_of

_Row = sa.Row[*tuple[Any, ...]]
_Json = dict[str, Any]
_ROWS_AT_ONCE = 20
_NO_KEY = ""


def convert(connection: sa.Connection) -> None:
    store = _Store(connection)
    _rename_namesakes(store)
    for row in store.rows("old_results"):
        key = {"batch_id": row.batch_id, "position": row.position}
        store.add("results", key | {"analysis": _convert_item(store, json.loads(row.analysis))})
    for row in store.rows("old_analyses"):
        _convert_recording(store, row)
    owners = {*connection.scalars(sa.select(store["recordings"].c.owner).distinct())}
    # Corrections that were set aside name no owner. Theirs gets them with their file in any case.
    likely_owner = owners.pop() if len(owners) == 1 else _NO_KEY
    for row in store.rows("corrections"):
        _convert_corrections(store, row, likely_owner)


class _Store:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self._metadata = sa.MetaData()
        self._metadata.reflect(connection, only=lambda name, _: name.startswith("earmark_"))

    def __getitem__(self, name: str) -> sa.Table:
        return self._metadata.tables[f"earmark_{name}"]

    def rows(self, name: str) -> Iterator[_Row]:
        """A few at a time, since they may be larger than the memory."""
        key = self[name].primary_key.columns
        query = first = self[name].select().order_by(*key).limit(_ROWS_AT_ONCE)
        while rows := self.connection.execute(query).all():
            yield from rows
            query = first.where(sa.tuple_(*key) > tuple(getattr(rows[-1], c.name) for c in key))

    def row(self, name: str, key: int) -> _Row:
        (column,) = self[name].primary_key.columns
        return self.connection.execute(self[name].select().where(column == key)).one()

    def add(self, name: str, values: _Json) -> Any:
        """Its primary key's first column."""
        insert = self[name].insert().returning(*self[name].primary_key.columns)
        return self.connection.scalar(insert, values)

    def add_analysis(self, document: _Json, arrays: Mapping[str, TimedArray]) -> int:
        number: int = self.add("analyses", {"document": _packed(document)})
        for name, array in arrays.items():
            rows = [{"analysis": number, **chunk._asdict()} for chunk in pack_array(name, array)]
            self.connection.execute(self["arrays"].insert(), rows)
        return number


def _packed(document: _Json) -> bytes:
    return zlib.compress(json.dumps(document).encode())


def _rename_namesakes(store: _Store) -> None:
    table = store["recordings"]
    query = sa.select(*table.c["number", "owner", "id", "name", "source"]).order_by("number")
    rows = store.connection.execute(query).all()
    names, clashes = {row.number: row.name for row in rows}, bool(rows)
    while clashes:
        namesakes, clashes = defaultdict(list), False
        for row in rows:
            namesakes[row.owner, names[row.number]].append(row)
        for (_, name), own in namesakes.items():
            if len(own) > 1:
                apart = told_apart([(r.id, name, r.source and display_name(r.source)) for r in own])
                names |= zip((row.number for row in own), apart, strict=True)
                clashes = True
    changes = [
        {"key": row.number, "name": name, "folded_name": folded(name)}
        | {"name_key": key_of(row.owner, name)}
        for row, name in zip(rows, names.values(), strict=True)
    ]
    if changes:
        update = table.update().where(table.c.number == sa.bindparam("key"))
        store.connection.execute(update, changes)


def _convert_item(store: _Store, analysis: _Json) -> int:
    arrays = {}
    if peaks := analysis.pop("peaks", None):
        values = np.rint(np.array([peaks["values"]]).T * 100).astype(np.uint8)
        arrays["peaks"] = TimedArray(analysis["audio"].get("start", 0), peaks["hop"], values)
    for result in analysis["results"]:
        if scores := result.pop("scores", None):
            columns = np.array([scores["values"][label] for label in result["totals"]])
            values = np.rint(columns.T * 1000).astype(np.uint16)
            arrays[f"scores/{result['model']}"] = TimedArray(scores["start"], scores["hop"], values)
    return store.add_analysis({"analysis": analysis}, arrays)


def _convert_recording(store: _Store, old: _Row) -> None:
    document = json.loads(zlib.decompress(old.document))
    start, result = document["analysis"]["audio"]["start"], document["analysis"]["results"][0]
    low, high = np.frombuffer(zlib.decompress(old.scores), np.uint8).reshape(2, -1)
    scores = (low + 256 * high.astype(np.uint16)).reshape(len(document["rules"]), -1).T
    peaks = np.frombuffer(zlib.decompress(old.peaks), np.uint8)[:, None]
    arrays = {
        f"scores/{result['model']}": TimedArray(start, STEP_SECONDS, scores),
        "peaks": TimedArray(start, document.pop("peaks_hop"), peaks),
    }
    recording = store.row("recordings", old.recording)
    subject = key_of(recording.owner, recording.content_hash, recording.part)
    values = {"recording": old.recording, "segments": old.segments, "subject": subject}
    store.add("contents", values | {"analysis": store.add_analysis(document, arrays)})


def _convert_corrections(store: _Store, old: _Row, likely_owner: str) -> None:
    saved, start = json.loads(old.document), 0.0
    about = {"owner": likely_owner, "recording_id": secrets.token_hex(16), "name": "", "part": ""}
    if old.recording is not None:
        recording, held = (store.row(name, old.recording) for name in ("recordings", "contents"))
        about = {"owner": recording.owner, "recording_id": recording.id, "name": recording.name}
        about |= {"part": recording.part, "analysis": held.analysis}
        start = json.loads(recording.part or "{}").get("start", 0.0)
    totals = dict.fromkeys(saved["labels"], 0.0)
    for s in saved["segments"]:
        totals[s["label"]] = round(totals[s["label"]] + s["end"] - s["start"], 3)
    seen = {label: [[start, saved["until"]]] for label in saved["labels"]}
    document = _packed({"segments": saved["segments"], "seen": seen, "edited": saved["edited"]})
    revision = {"id": secrets.token_hex(6), "subject": old.subject, "kind": "corrected"}
    revision |= {"totals": json.dumps(totals), "document": document}
    piece = {"home": about["recording_id"], "start": start, "end": saved["until"]}
    piece |= {"offset": None if old.recording is None else 0, "spare": False, "compared": 0}
    store.add("pieces", piece | {"revision": store.add("revisions", about | revision)})
    own = store["contents"].c.recording == old.recording
    store.connection.execute(store["contents"].update().where(own).values(corrections=document))
