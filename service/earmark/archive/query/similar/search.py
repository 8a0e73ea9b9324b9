"""Search by example: first the airings of the very sound, and then stretches of its kind."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice
from typing import Annotated, NamedTuple

import numpy as np
import sqlalchemy as sa
from pydantic import Field, TypeAdapter

from earmark.archive.changes import offset_ms
from earmark.archive.examples import Example
from earmark.archive.hits import AIRING_SIMILARITY, Hit, Hits, SimilarSearch
from earmark.archive.query.cursors import read_cursor, write_cursor
from earmark.archive.query.filters import Scope
from earmark.archive.query.segments import SHOWN, moment_of
from earmark.archive.query.similar.airings import Airing, AiringSearch
from earmark.archive.query.similar.scan import WINDOW, Candidate, scan
from earmark.archive.query.similar.stretches import StretchSearch, Track
from earmark.archive.tenant import Tenant
from earmark.arrays import Floats
from earmark.detection.vectors import VECTOR_S, unit
from earmark.errors import InvalidOptionError
from earmark.intervals import Interval, overlap, union
from earmark.store.encoding import segment_labels, unpack_segments
from earmark.store.tables import contents, label_totals, recordings

# A sound of the example's kind gets this share of its cosine, which keeps it under every airing.
_KIND_SHARE = 0.85
_UNLIKE_WEIGHT = 0.5
_PATIENCE, _LEAST_PATIENCE = 64, 12
_USUAL_STRETCHES, _MOST_STRETCHES = 1000, 100_000
_OFFSET = TypeAdapter(tuple[Annotated[int, Field(ge=0, le=2**32)]])
_SHOWN = sa.select(*SHOWN, recordings.c.duration_ms).where(
    recordings.c.number == sa.bindparam("number")
)


class _Found(NamedTuple):
    similarity: float
    recording: int
    span: Interval


def find_similar(
    tenant: Tenant,
    like: Sequence[Example],
    unlike: Sequence[Example],
    search: SimilarSearch,
    *,
    limit: int | None = None,
    cursor: str | None = None,
) -> Hits:
    (offset,) = read_cursor(cursor, _OFFSET) if cursor else (0,)
    _check(like, unlike)
    with tenant.reading() as connection:
        scope = Scope(tenant, connection, search)
        labels = scope.find(search.label)
        candidates, unheard = _candidates(connection, scope, labels), scope.unsearched()
    stretches, airings = _scanned(tenant, candidates, like, unlike)
    with tenant.reading() as connection:
        rules = _Rules(connection, tenant, scope, search, labels, like, unlike)
        patience = max(_LEAST_PATIENCE, _PATIENCE // len(airings))
        aired = [own.confirmed(connection, patience=patience) for own in airings]
        first = rules.airings([*rules.own_places(like, candidates), *chain(*aired[: len(like)])])
        rules.leave_out(chain(*aired[len(like) :]))
        others = (
            _Found(_KIND_SHARE * cosine, number, span)
            for cosine, number, span in stretches.ranked(
                rules.narrow, (search.min_similarity - 0.0005) / _KIND_SHARE
            )
        )
        most = _MOST_STRETCHES if limit or search.min_similarity else _USUAL_STRETCHES
        hits = chain(rules.hits(first), islice(rules.hits(others), most))
        page = list(islice(hits, offset, limit and offset + limit + 1))
    following = write_cursor(offset + limit) if limit and len(page) > limit else None
    found = Hits(page[:limit], following, labels=scope.labels)
    found.unsearched = len(candidates) - len(stretches) + unheard
    return found


def _check(like: Sequence[Example], unlike: Sequence[Example]) -> None:
    for example in like:
        if example.is_silent:
            raise example.excerpt.refusal("is silent. Choose a stretch that holds the sound.")
    for example in (*like, *unlike):
        if example.net != like[0].net:
            raise InvalidOptionError(
                f"The examples {like[0].excerpt.text!r:.200} and {example.excerpt.text!r:.200} "
                "were analysed by different nets. Index their recordings with one bundle."
            )


def _candidates(connection: sa.Connection, scope: Scope, labels: list[str]) -> list[Candidate]:
    query = sa.select(contents.c.analysis, recordings.c.number, recordings.c.duration_ms)
    query = query.join_from(recordings, contents).where(*scope.conditions)
    if labels:
        own = label_totals.c.recording == recordings.c.number
        wanted = label_totals.c.label.in_(labels)
        query = query.where(sa.exists().where(own, wanted, label_totals.c.total_ms > 0))
    return sorted(map(Candidate._make, connection.execute(query).all()))


def _scanned(
    tenant: Tenant, candidates: list[Candidate], like: Sequence[Example], unlike: Sequence[Example]
) -> tuple[StretchSearch, list[AiringSearch]]:
    usual_s = float(np.median([example.seconds for example in like]))
    stretches = StretchSearch(min(WINDOW, max(1, round(usual_s / VECTOR_S))))
    airings = [AiringSearch(example) for example in (*like, *unlike)]
    queries = [_direction(like, unlike)[None], *(own.queries for own in airings)]
    splits = np.cumsum([len(own) for own in queries[:-1]])
    for block in scan(tenant, candidates, like[0].net, np.concatenate(queries)):
        (towards,), *in_sequence = np.split(block.cosines, splits)
        stretches.add(block, towards)
        for own, cosines in zip(airings, in_sequence, strict=True):
            own.add(block, cosines)
    return stretches, airings


def _direction(like: Sequence[Example], unlike: Sequence[Example]) -> Floats:
    """Rocchio's rule: towards the examples, and half as far from the counter-examples."""
    direction = np.mean([example.direction for example in like], axis=0)
    if unlike:
        direction -= _UNLIKE_WEIGHT * np.mean([example.direction for example in unlike], axis=0)
    return unit(direction)


class _Rules:
    """What the search's own filters and the counter-examples leave of the places found."""

    def __init__(
        self,
        connection: sa.Connection,
        tenant: Tenant,
        scope: Scope,
        search: SimilarSearch,
        labels: list[str],
        like: Sequence[Example],
        unlike: Sequence[Example],
    ) -> None:
        self._connection, self._search, self._labels = connection, search, labels
        self._scope = scope
        ids = [example.recording for example in (*like, *unlike) if example.recording]
        named = sa.select(recordings.c.id, recordings.c.number).where(recordings.c.id.in_(ids))
        self._numbers = dict(connection.execute(named.where(tenant.owned)).all())
        self._taken: dict[int | None, list[Interval]] = {}  # by airings and counter-examples
        for example in unlike:
            self._taken.setdefault(self._numbers.get(example.recording), []).append(example.span)
        self._shown = cache(lambda number: connection.execute(_SHOWN, {"number": number}).first())
        self._labelled = cache(partial(_labelled, connection, labels))

    def own_places(self, like: Sequence[Example], candidates: list[Candidate]) -> list[Airing]:
        """A stored example is an airing of itself, even if it is too steady to prove it."""
        numbers = {candidate.number for candidate in candidates}
        places = ((self._numbers.get(example.recording), example.span) for example in like)
        return [Airing(number, span, 1) for number, span in places if number and number in numbers]

    def airings(self, airings: list[Airing]) -> list[_Found]:
        """The closest first. Of two examples that find one place, the closer one has it."""
        found = []
        for airing in sorted(airings, key=lambda airing: -airing.closeness):
            number, span = airing.recording, airing.span
            taken = self._taken.setdefault(number, [])
            if any(2 * overlap(span, other) > span[1] - span[0] for other in taken):
                continue
            taken.append(span)
            if not self._labels or any(overlap(span, x) for x in self._labelled(number)):
                similarity = AIRING_SIMILARITY + (1 - AIRING_SIMILARITY) * airing.closeness
                found.append(_Found(similarity, number, span))
        return found

    def leave_out(self, airings: Iterable[Airing]) -> None:
        for airing in airings:
            self._taken.setdefault(airing.recording, []).append(airing.span)

    def narrow(self, track: Track) -> None:
        for span in self._taken.get(track.recording, ()):
            track.leave_out(span)
        if self._labels:
            track.keep_only(self._labelled(track.recording))

    def hits(self, places: Iterable[_Found]) -> Iterator[Hit]:
        for exact, number, span in places:
            if not (row := self._shown(number)):  # it has been forgotten since the scan
                continue
            first_ms, similarity = offset_ms(row.part), round(exact, 3)
            start = max(round(1000 * span[0]), first_ms)
            end = min(round(1000 * span[1]), first_ms + row.duration_ms)
            if (
                self._search.allows(end - start)
                and similarity >= self._search.min_similarity
                and self._scope.touches(row, start, end)
            ):
                label = "airing" if similarity >= AIRING_SIMILARITY else "similar"
                moment = moment_of(row, label, start, end - start, round(1000 * similarity))
                yield Hit(**dict(moment), similarity=similarity)


def _labelled(connection: sa.Connection, labels: list[str], number: int) -> list[Interval]:
    """Where the recording has any of the labels."""
    query = sa.select(recordings.c.totals, *contents.c["segments", "sounds"]).join_from(
        recordings, contents
    )
    if not (row := connection.execute(query.where(recordings.c.number == number)).first()):
        return []
    wanted = [label in labels for label in segment_labels(row.totals, row.sounds)]
    table = unpack_segments(row.segments).tolist()
    return union((start / 1000, end / 1000) for place, start, end, _ in table if wanted[place])
