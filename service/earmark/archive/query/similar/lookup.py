"""From what a user gave to examples: a file is analysed, and a recording is read from the store."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

import sqlalchemy as sa

from earmark.archive.corrections.document import extent_of
from earmark.archive.examples import LONGEST_S, MOST_EXAMPLES, Example, Excerpt
from earmark.archive.index.source_settings import Remembered, folder_of
from earmark.archive.records import read_recording
from earmark.archive.schemas import Moment
from earmark.archive.tenant import Tenant
from earmark.clock import format_time
from earmark.errors import BundleError, InvalidOptionError, NotFoundError
from earmark.intervals import during
from earmark.library.arguments import Folder
from earmark.sources.locations import in_bucket, open_location
from earmark.store.analyses import read_arrays
from earmark.store.tables import arrays, contents, recordings

if TYPE_CHECKING:
    from earmark.detection.analyser import Analyser

# A file's path, or a recording's id or name, with an optional `#t=START,END`; a segment or a hit.
# An `Excerpt` is always of a recording, and never of a file.
Given = str | os.PathLike[str] | Moment | Example | Excerpt


def examples_of(
    tenant: Tenant,
    like: Given | Iterable[Given],
    unlike: Given | Iterable[Given],
    id_of: Callable[[str], str],
    *,
    bundle: Folder,
    track: int | str | None,
) -> tuple[list[Example], list[Example]]:
    sides = _listed(like), _listed(unlike)
    if not sides[0]:
        raise InvalidOptionError("There is nothing to search for. Give an example with `like`.")
    if sum(map(len, sides)) > MOST_EXAMPLES:
        raise InvalidOptionError(f"There are over {MOST_EXAMPLES} examples. Give the best ones.")
    analyser = cache(lambda: _analyser(tenant, bundle))

    def example_of(given: Given) -> Example:
        if isinstance(given, Example):
            return given
        if isinstance(given, Excerpt):
            return _stored(tenant, given.name, given)
        if isinstance(given, Moment):
            return _stored(tenant, given.id, _middle_of(given))
        if not isinstance(given, str | os.PathLike):
            raise InvalidOptionError(
                f"A {type(given).__name__} is no example. Give a file's path, a recording's id, "
                "or a hit."
            )
        text = os.fspath(given)
        excerpt = Excerpt(text, text) if os.path.isfile(text) else Excerpt.parse(text)
        if os.path.isfile(excerpt.name) or in_bucket(excerpt.name):
            return _analysed(excerpt, analyser(), track)
        try:
            return _stored(tenant, id_of(excerpt.name), excerpt)
        except NotFoundError as error:
            raise NotFoundError(
                str(excerpt.refusal("is neither a file nor a recording. A search lists the ids."))
            ) from error

    return [*map(example_of, sides[0])], [*map(example_of, sides[1])]


def _listed(given: Given | Iterable[Given]) -> list[Given]:
    if isinstance(given, str | Moment) or not isinstance(given, Iterable):
        return [given] if given else []
    return list(given)


def _middle_of(moment: Moment) -> Excerpt:
    """A hit may be longer than an example may."""
    excess = max(0, moment.duration - LONGEST_S) / 2
    return Excerpt.parse(f"{moment.name}#t={moment.start + excess:.3f},{moment.end - excess:.3f}")


def _stored(tenant: Tenant, recording_id: str, excerpt: Excerpt) -> Example:
    with tenant.reading() as connection:
        stored = read_recording(tenant, connection, recording_id)
        extent = extent_of(stored.document.analysis.audio)
        if not (span := during(extent, (excerpt.start or 0, excerpt.end or math.inf))):
            times = " to ".join(map(format_time, extent))
            raise excerpt.refusal(f"lies outside its recording. Choose from {times}.")
        excerpt.check_length(span[1] - span[0])
        held = read_arrays(connection, stored.row.analysis, during=span)
    return Example.of(excerpt, span, held, recording_id)


def _analysed(excerpt: Excerpt, analyser: "Analyser", track: int | str | None) -> Example:
    from earmark.audio.file_source import FileSource  # FFmpeg is slow to load

    options = excerpt.options_for(analyser.bundle.manifest, track)
    with excerpt.blamed(), open_location(excerpt.name) as file:
        found = analyser.find(FileSource(file, options), name="", options=options, keep=True)
    return Example.found_in(excerpt, found)


def _analyser(tenant: Tenant, bundle: Folder) -> "Analyser":
    """Unless a bundle is given, that of those in use whose net made the most vectors."""
    from earmark.library.bundles import analyser_for

    analysers = [analyser_for(bundle)]
    for folder in () if bundle else Remembered(tenant).bundles:
        with suppress(BundleError):  # its recordings are then counted as not searched
            analysers.append(analyser_for(folder_of(folder)))
    if len(analysers) == 1:
        return analysers[0]
    held = recordings.join(contents).join(arrays, arrays.c.analysis == contents.c.analysis)
    query = sa.select(arrays.c.name, sa.func.count()).select_from(held).where(tenant.owned)
    with tenant.reading() as connection:
        chunks = Counter(dict(connection.execute(query.group_by(arrays.c.name)).all()))
    return max(analysers, key=lambda own: chunks[own.projection.name] if own.projection else -1)
