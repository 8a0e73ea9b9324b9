"""A feed's recordings as one unbroken recording, on the clock of instants.

Where two overlap, the one that began first is heard until it ends. At a join, each label's rule
applies as it would have within a file.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from earmark.archive.changes import Row, offset_ms
from earmark.archive.edges import TOUCHING_MS, Edge
from earmark.arrays import Spans
from earmark.intervals import time_before
from earmark.store.encoding import segment_labels, unpack_segments
from earmark.store.tables import contents, recordings

# Names tell whole seconds, and a logger needs a moment for its next file.
SLACK_MS = 2000
# The columns of `Timeline.segments`. `FIRST` and `LAST` are places in the list of recordings.
LABEL, START, END, CONFIDENCE, FIRST, LAST = range(6)
_GAP, _SHORTEST = 6, 7
_NEVER_ALONE = 2**62  # a shortest length that no piece reaches

# In the order in which `timeline_of` takes them.
ROWS: sa.Select[*tuple[Any, ...]] = (
    sa.select(
        *recordings.c["number", "started_ms", "duration_ms", "part", "totals"],
        *contents.c["segments", "edges", "sounds"],
    )
    .join_from(recordings, contents)
    .order_by(recordings.c.started_ms, recordings.c.corrected.desc(), recordings.c.number)
)


@dataclass(frozen=True)
class Timeline:
    labels: list[str]
    covered: Spans  # what each recording adds, which may be nothing
    segments: Spans  # by label and start
    usual: NDArray[np.bool_]  # for each segment: False for a named sound that nobody corrected


def timeline_of(rows: Sequence[Row]) -> Timeline:
    """Of one recording or more."""
    starts = np.array([row.started_ms or 0 for row in rows])
    ends = np.maximum.accumulate(starts + [row.duration_ms for row in rows])
    covered = np.stack([np.maximum(starts, [starts[0], *ends[:-1]]), ends], axis=1)
    places: dict[str, int] = {}
    pieces = np.concatenate([_pieces(row, place, places) for place, row in enumerate(rows)])
    pieces[:, START] = np.maximum(pieces[:, START], covered[pieces[:, FIRST], 0])
    pieces[:, END] = np.minimum(pieces[:, END], ends[pieces[:, FIRST]])
    pieces = pieces[pieces[:, END] > pieces[:, START]]
    pieces = pieces[np.lexsort((pieces[:, START], pieces[:, LABEL]))]
    segments, usual = _joined(pieces, covered), np.ones((len(rows), len(places)), np.bool_)
    for place, row in enumerate(rows):
        if row.sounds:
            usual[place, [places[label] for label in json.loads(row.sounds)]] = False
    return Timeline(list(places), covered, segments, usual[segments[:, FIRST], segments[:, LABEL]])


def _pieces(row: Row, place: int, places: dict[str, int]) -> Spans:
    """Its segments and fragments. Only a fragment has a shortest length still to reach."""
    labels, edges = segment_labels(row.totals, row.sounds), json.loads(row.edges or "{}")
    own = [Edge(*edges.get(label, (0, 0, [], [], []))) for label in labels]
    fragments = [
        (n, *x, edge.min_duration_ms) for n, edge in enumerate(own) for x in edge.fragments
    ]
    fragments += [(n, *x, _NEVER_ALONE) for n, edge in enumerate(own) for x in edge.weak]
    segments = unpack_segments(row.segments)
    for label, edge in enumerate(own):
        for start in edge.withdrawn:
            segments = segments[(segments[:, LABEL] != label) | (segments[:, START] != start)]
    table = np.zeros((len(segments) + len(fragments), 8), np.int64)
    table[: len(segments), :FIRST] = segments
    if fragments:
        table[len(segments) :, [LABEL, START, END, CONFIDENCE, _SHORTEST]] = fragments
    table[:, _GAP] = np.array([max(gap, TOUCHING_MS) for gap, *_ in own])[table[:, LABEL]]
    table[:, LABEL] = np.array([places.setdefault(x, len(places)) for x in labels])[table[:, LABEL]]
    table[:, START : END + 1] += (row.started_ms or 0) - offset_ms(row.part)
    table[:, FIRST : LAST + 1] = place
    return table


def _joined(pieces: Spans, covered: Spans) -> Spans:
    if not len(pieces):
        return pieces[:, :_GAP]
    runs = np.cumsum([0, *(covered[1:, 0] - covered[:-1, 1] > SLACK_MS)])
    heard = time_before(covered, pieces[:, START : END + 1])
    one, next_one = pieces[:-1], pieces[1:]
    goes_on = (
        (one[:, LABEL] == next_one[:, LABEL])
        & (one[:, FIRST] != next_one[:, FIRST])
        & (runs[one[:, FIRST]] == runs[next_one[:, FIRST]])
        & (heard[1:, 0] - heard[:-1, 1] < np.minimum(one[:, _GAP], next_one[:, _GAP]))
    )
    firsts = np.flatnonzero(np.append(True, ~goes_on))
    lasts = np.append(firsts[1:], len(pieces)) - 1
    lengths, segments = pieces[:, END] - pieces[:, START], pieces[firsts, :_GAP]
    segments[:, [END, LAST]] = pieces[lasts][:, [END, LAST]]
    weighted = np.add.reduceat(lengths * pieces[:, CONFIDENCE], firsts)
    segments[:, CONFIDENCE] = np.rint(weighted / np.add.reduceat(lengths, firsts))
    shortest = np.minimum.reduceat(pieces[:, _SHORTEST], firsts)
    kept: Spans = segments[heard[lasts, 1] - heard[firsts, 0] >= shortest]
    return kept
