"""What a report sums, as tables of whole numbers: a count, and milliseconds that add up exactly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from pydantic_core import from_json

from earmark.archive.query.filters import Scope
from earmark.arrays import Spans
from earmark.store.tables import recordings

# Music under speech and unlabelled time follow the duration, and then a column for each label.
COUNT, UNCOVERED, DURATION, LABELS = 0, 1, 2, 5
# So few that they stay in the processor's cache, and are gone before garbage is searched for.
_ROWS_AT_ONCE = 250
_SUMMED = recordings.c["duration_ms", "music_under_speech_ms", "unlabelled_ms", "totals"]


def no_amounts(rows: int, labels: Sequence[str]) -> Spans:
    return np.zeros((rows, LABELS + len(labels)), np.int64)


def of_recordings(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], scope: Scope
) -> tuple[list[list[Any]], Spans]:
    """The query's own columns, and the amounts of each whole recording that it finds."""
    keys: list[list[Any]] = [[] for _ in query.selected_columns]
    labels, sounds = scope.labels, scope.sound_totals()
    tables = [no_amounts(0, labels)]
    query = query.add_columns(*(sa.func.coalesce(own, 0) for own in sounds.values()), *_SUMMED)
    for part in connection.execute(query).partitions(_ROWS_AT_ONCE):
        *columns, totals = zip(*part, strict=True)
        for own, column in zip(keys, columns, strict=False):
            own += column
        parsed = from_json(f"[{','.join(totals)}]")
        seconds = np.array([[own.get(label, 0) for own in parsed] for label in labels], float)
        for label, milliseconds in zip(sounds, columns[len(keys) :], strict=False):
            seconds[labels.index(label)] = np.divide(milliseconds, 1000)
        fixed = [[1] * len(part), [0] * len(part), *columns[len(keys) + len(sounds) :]]
        tables.append(np.array([*fixed, *np.rint(1000 * seconds)], np.int64).T)
    return keys, np.concatenate(tables)


def summed(amounts: Spans, places: Sequence[int] | Spans, rows: int) -> Spans:
    """Each row of amounts is added to the row at its place."""
    columns = [np.bincount(np.asarray(places, np.int64), own, rows) for own in amounts.T]
    return np.array(columns, np.int64).T
