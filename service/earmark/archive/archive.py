"""`Archive`: the one way in, for commands, routes, batches and Python."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from pydantic import ValidationError

from earmark.archive import changes
from earmark.archive.analysis import analysis_of
from earmark.archive.corrections import revisions
from earmark.archive.corrections.corpus import Corpus, write_corpus
from earmark.archive.corrections.document import extent_of, marked, revised
from earmark.archive.corrections.heirs import settle
from earmark.archive.hits import Hits, SimilarSearch
from earmark.archive.index.entries import keep, prepare
from earmark.archive.index.run import IndexRun, Progress
from earmark.archive.index.session import IndexSession
from earmark.archive.index.source_settings import (
    DEFAULT,
    SourceSettings,
    bundle_setting,
    clock_settings,
    folder_of,
)
from earmark.archive.query.cue_sheet import find_cues
from earmark.archive.query.reports import make_report
from earmark.archive.query.search import find_recordings, pick
from earmark.archive.query.segments import find_segments
from earmark.archive.query.similar.lookup import Given, examples_of
from earmark.archive.query.similar.search import find_similar
from earmark.archive.records import ID, Etags, StaleError, Stored, open_audio, read_recording
from earmark.archive.schemas import (
    SETTLE_S,
    SKIPPED,
    Change,
    Filters,
    Kept,
    Moment,
    MomentSearch,
    Page,
    Recording,
    Report,
    ReportSearch,
    Revision,
    RevisionKind,
    Search,
    SourceAudio,
    StoredAnalysis,
    Summary,
)
from earmark.archive.tenant import Tenant
from earmark.arrays import TimedArray
from earmark.detection.bundle import SHIPPED, Manifest, load_bundle
from earmark.detection.findings import Findings
from earmark.errors import BundleError, InvalidOptionError, NotFoundError, SourceUnavailableError
from earmark.intervals import Interval
from earmark.library.analysis import Analysis
from earmark.library.arguments import Folder, Numbers, options_from
from earmark.options import Options, describe_errors
from earmark.processes.pool import ProcessPool, usable_cores
from earmark.results import Segment
from earmark.settings import NO_KEY, Settings, owner_of_key, read_settings
from earmark.sources.listing import Listing
from earmark.sources.origins import Origin
from earmark.store.analyses import read_arrays
from earmark.store.database import open_database

Source = str | os.PathLike[str]
# A whole id, its first 8 characters or more, or a recording's path or name.
Reference = str | os.PathLike[str]


class Archive:
    """The recordings of one API key, or of none, in a store.

    `location` is a folder or a PostgreSQL URL. Without it, the store and the key are those that
    the commands use. Filters are the keywords `min`, `max`, `name`, `text`, `corrected`,
    `since`, `until` and `feed`.
    """

    def __init__(self, location: Folder = None, *, key: str | None = None) -> None:
        settings = read_settings(**_store_at(location))
        key = key or os.environ.get("EARMARK_KEY")
        keys = [known.get_secret_value() for known in settings.api_keys]
        if key and keys and key not in keys:
            raise InvalidOptionError("--key is none of EARMARK_API_KEYS. Check how it is spelt.")
        url = settings.database_url and settings.database_url.get_secret_value()
        engine = open_database(url or None, settings.data_dir)
        self._tenant = Tenant(engine, owner_of_key(os.fsencode(key)) if key else NO_KEY)
        self._may_read: Callable[[str], bool] = lambda location: True

    @classmethod
    def of(
        cls, engine: sa.Engine, owner: str, may_read: Callable[[str], bool] = lambda location: True
    ) -> Self:
        """In a store that is open. `may_read` decides on the audio that only batches have named."""
        archive = cls.__new__(cls)
        archive._tenant, archive._may_read = Tenant(engine, owner), may_read
        return archive

    def close(self) -> None:
        self._tenant.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def index(
        self,
        *sources: Source | Sequence[Source],
        exclude: str | Sequence[str] = (),
        prune: bool = False,
        retry: bool = False,
        bundle: Folder = None,
        track: int | str | None = None,
        clock: str | None = None,
        timezone: str | None = None,
        feed: str | None = None,
        started_at: str | datetime | None = None,
        threshold: Numbers | str | list[str] = None,
        watch: bool = False,
        settle: float = SETTLE_S,
        stop: threading.Event | None = None,
        on_recording: Callable[[Recording, Change], None] | None = None,
        on_summary: Callable[[Summary], None] = lambda summary: None,
        jobs: int | None = None,
        progress: Progress | None = None,
        summary: Summary | None = None,
    ) -> Summary:
        """Analyse what is new or changed in files, folders and `s3://` prefixes, and keep it.

        A given `summary` is filled as the run goes, so it also tells of one that was cut short.
        `on_recording` gets each recording that was analysed. With `watch`, it goes on until `stop`
        is set, takes a file that has not grown for `settle` seconds, and tells `on_summary` of
        each round that has news.
        """
        settings, jobs = read_settings(), max(1, jobs or usable_cores())
        given = _source_settings(bundle or settings.bundle, track)
        on_air = {"clock": clock, "timezone": timezone, "feed": feed, "started_at": started_at}
        given = given.model_copy(update=clock_settings(threshold, **on_air).given)
        flat = [
            x for own in sources for x in ([own] if isinstance(own, str | os.PathLike) else own)
        ]
        list_files = partial(
            Listing, flat, exclude=[exclude] if isinstance(exclude, str) else exclude
        )
        run = IndexRun(
            self._tenant,
            lambda folder: closing(_pool(folder, jobs, settings)),
            jobs,
            settings.max_duration_s,
            progress,
            summary or Summary(),
            key_is_proven=bool(settings.api_keys),
            drops_labels=bool(bundle),
        )
        if settings.api_keys and self._tenant.owner == NO_KEY:
            run.summary.remarks.append(
                "No API key will see these recordings. --key gives them to one."
            )
        session = IndexSession(run, list_files, given, prune, retry, on_recording)
        if watch:
            session.watch(settle, stop or threading.Event(), on_summary)
            return run.summary
        session.once()
        if set(+run.summary.counts) <= {SKIPPED} and not run.summary.failures:
            raise InvalidOptionError("No audio or video file was found there. Check the path.")
        return run.summary

    def search(
        self, *, limit: int | None = None, cursor: str | None = None, **filters: Any
    ) -> Page[Recording]:
        """The recordings that match. It also takes `sort` and `reverse`."""
        search = Search.checked(**filters)
        return find_recordings(self._tenant, search, limit=_checked(limit), cursor=cursor)

    def segments(
        self, *, limit: int | None = None, cursor: str | None = None, **filters: Any
    ) -> Page[Moment]:
        """Their segments, the longest first.

        It also takes `label`, `min_length`, `max_length` and `sort`.
        """
        search = MomentSearch.checked(**filters)
        find = find_cues if search.sort == "time" else find_segments
        return find(self._tenant, search, limit=_checked(limit), cursor=cursor)

    def similar(
        self,
        like: Given | Iterable[Given],
        *,
        unlike: Given | Iterable[Given] = (),
        bundle: Folder = None,
        track: int | str | None = None,
        limit: int | None = None,
        cursor: str | None = None,
        **filters: Any,
    ) -> Hits:
        """The stretches that sound like the examples, the most alike first.

        An example is a file or a recording with an optional `#t=START,END`, a segment or a hit.
        `bundle` and `track` are for the files. It also takes `label`, `min_length`, `max_length`
        and `min_similarity`.
        """
        search, limit = SimilarSearch.checked(**filters), _checked(limit)
        examples = examples_of(self._tenant, like, unlike, self._id_of, bundle=bundle, track=track)
        return find_similar(self._tenant, *examples, search, limit=limit, cursor=cursor)

    def report(self, **filters: Any) -> Report:
        """The time of each label, summed `by` recording, folder, month, day, hour or daypart.

        It also takes `daypart`, `file_date`, and `label` for named sounds.
        """
        return make_report(self._tenant, ReportSearch.checked(**filters))

    def find(self, *references: Reference, **filters: Any) -> list[Recording]:
        """The recordings that are named, or that lie in named folders. Without any name, all."""
        return pick(self._tenant, [os.fspath(x) for x in references], Filters.checked(**filters))

    def get(
        self, recording: Reference, *, corrections: bool = True, **options: Any
    ) -> StoredAnalysis:
        """A recording's analysis. It takes the options of `detect` that need no audio."""
        recording_id, chosen = self._id_of(recording), options_from(**options)
        if chosen.track is not None or chosen.channel is not None:
            raise InvalidOptionError("A stored analysis has one track and channel. Leave them out.")
        with suppress(StaleError), self._tenant.reading() as connection:
            return self._analysis(connection, recording_id, chosen, corrections)
        with self._tenant.writing() as connection:  # where nothing can replace it again
            return self._analysis(connection, recording_id, chosen, corrections)

    def correct(
        self,
        recording: Reference,
        segments: Iterable[Segment | Mapping[str, Any]],
        *,
        sounds: str | Sequence[str] = (),
        confirmed: bool = False,
        etags: Etags = None,
    ) -> StoredAnalysis:
        """Save the recording's whole list of segments as a new revision.

        The model's own list undoes the corrections, unless it is `confirmed` as right. With
        `etags`, the recording's `etag` must be one of them. A named sound that the list lacks stays
        as it is, unless it has been corrected before or is among `sounds`.
        """
        given, names = _as_segments(segments), options_from(label=sounds).label
        with self._changing(recording, etags) as (connection, stored):
            document, before = stored.document, stored.corrections
            after = revised(document, before, given, sounds=names, confirmed=confirmed)
            kind = RevisionKind.CONFIRMED if confirmed else RevisionKind.CORRECTED
            if after != before:
                revisions.save(
                    connection,
                    stored.row,
                    document,
                    after,
                    kind if after else RevisionKind.REVERTED,
                )
            return self._analysis(connection, stored.recording.id)

    def mark(
        self,
        recording: Reference,
        label: str,
        *,
        present: Sequence[Interval] = (),
        absent: Sequence[Interval] = (),
    ) -> StoredAnalysis:
        """Say where one label is and is not, as a new revision that vouches for nothing else."""
        with self._changing(recording) as (connection, stored):
            document = stored.document
            after = marked(document, stored.corrections, label, present, absent)
            if (present or absent) and after != stored.corrections:
                revisions.save(connection, stored.row, document, after, RevisionKind.CORRECTED)
            return self._analysis(connection, stored.recording.id)

    def corrections(
        self,
        recording: Reference | None = None,
        *,
        detached: bool = False,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> Page[Revision]:
        """Revisions, the newest first. `detached` gives those with sound that is gone."""
        own_id = None if recording is None else self._id_of(recording, or_gone=True)
        return revisions.listed(
            self._tenant, own_id, detached=detached, limit=_checked(limit), cursor=cursor
        )

    def revision(self, revision: str) -> Analysis:
        """The analysis as a revision left it, on the clock of the file as it was then."""
        with self._tenant.reading() as connection:
            row = revisions.find(self._tenant, connection, revision)
            return Analysis(**dict(revisions.as_analysis(connection, row)))

    def restore(
        self, revision: str, recording: Reference | None = None, *, etags: Etags = None
    ) -> StoredAnalysis:
        """Save an earlier revision anew, on its own recording or on another that has its sound."""
        with self._tenant.reading() as connection:
            row = revisions.find(self._tenant, connection, revision)
            recording = recording or revisions.holder_of(connection, row)
        with self._changing(recording, etags) as (connection, stored):
            revisions.restore(
                connection, revisions.find(self._tenant, connection, revision), stored.row
            )
            return self._analysis(connection, stored.recording.id)

    def forget(self, recording: Reference, *, etags: Etags = None) -> None:
        """Its revisions go too, also where only they are left of it. Its file is not touched."""
        recording_id = self._id_of(recording, or_gone=True)
        with self._tenant.writing() as connection:
            with suppress(NotFoundError):
                changes.remove(
                    connection, read_recording(self._tenant, connection, recording_id, etags).row
                )
            revisions.erase(connection, recording_id)

    def export_corpus(
        self, folder: Source, *references: Reference, force: bool = False, **filters: Any
    ) -> Corpus:
        """Write the corrected recordings as a table that the trainer reads."""
        ids = [own.id for own in self.find(*references, **filters) if own.corrected]
        if not ids:
            raise NotFoundError("None of these recordings has corrections. Make some on the page.")
        return write_corpus(self._tenant, ids, Path(folder), force=force)

    @contextmanager
    def audio(self, recording: Reference) -> Iterator[SourceAudio]:
        """The very file that was analysed, opened where it lies."""
        recording_id = self._id_of(recording)
        with self._tenant.reading() as connection:
            stored = read_recording(self._tenant, connection, recording_id)
        if stored.row.gated and stored.location and not self._may_read(stored.location):
            raise SourceUnavailableError(
                "A batch added this recording, and its file no longer lies under EARMARK_SOURCES. "
                "Add its place to that setting, or index it with `earmark index`."
            )
        with open_audio(stored) as file:
            part, extent = stored.part, extent_of(stored.document.analysis.audio)
            yield SourceAudio(file, *extent, part.track, part.channel, part.end is None)

    def keeper(
        self,
        origin: Origin,
        findings: Findings,
        options: Options,
        manifest: Manifest,
        clock: Mapping[str, str],
    ) -> Callable[[sa.Connection], Kept]:
        """For a batch: what adds an item's result within the transaction that ends the item."""
        entry = prepare(self._tenant, origin, findings, options, manifest, clock)
        return partial(keep, entry=entry)

    def settle(self) -> None:
        """For a batch: let corrections that were set aside follow their sound, as `index` does."""
        settle(self._tenant)

    @contextmanager
    def _changing(
        self, recording: Reference, etags: Etags = None
    ) -> Iterator[tuple[sa.Connection, Stored]]:
        recording_id = self._id_of(recording)
        with self._tenant.writing() as connection:
            yield connection, read_recording(self._tenant, connection, recording_id, etags)

    def _analysis(
        self,
        connection: sa.Connection,
        recording_id: str,
        options: Options | None = None,
        corrections: bool = True,
    ) -> StoredAnalysis:
        stored = read_recording(self._tenant, connection, recording_id)
        read = partial(_array_of, connection, stored)
        return analysis_of(stored, options or Options(), read, corrections=corrections)

    def _id_of(self, reference: Reference, *, or_gone: bool = False) -> str:
        """`or_gone` also takes the id of a recording of which only revisions are left."""
        text = os.fspath(reference)
        if ID.fullmatch(text) and not or_gone:
            return text
        try:
            found = self.find(text)
        except NotFoundError:
            if or_gone and (gone := revisions.gone_recording(self._tenant, text)):
                return gone
            raise
        if len(found) > 1:
            raise InvalidOptionError(
                f"{text!r:.200} stands for {len(found):,} recordings. Give the id of one."
            )
        return found[0].id


def _store_at(location: Folder) -> dict[str, Any]:
    if location is None:
        return {}
    text = os.fspath(location)
    return {"database_url": text} if "://" in text else {"database_url": None, "data_dir": text}


def _source_settings(bundle: Folder, track: int | str | None) -> SourceSettings:
    """Checked before anything is remembered."""
    setting = bundle_setting(load_bundle(bundle).folder) if bundle else None
    if track not in (None, DEFAULT):
        track = Options.checked(track=track).track
    return SourceSettings(bundle=setting, track=None if track is None else str(track))


def _pool(folder: str | None, jobs: int, settings: Settings) -> ProcessPool:
    try:
        bundle = load_bundle(folder and folder_of(folder))
    except BundleError as error:
        if not folder or folder in SHIPPED:
            raise
        raise BundleError(
            f"These files were indexed with the bundle in {folder}, which cannot be used now. Name "
            f"its new place with --bundle, or give `--bundle default` for Earmark's own. {error}"
        ) from error
    return ProcessPool(bundle, size=jobs, stall_timeout_s=settings.stall_timeout_s)


def _array_of(connection: sa.Connection, stored: Stored, name: str, span: Interval) -> TimedArray:
    if array := read_arrays(connection, stored.row.analysis, [name], span).get(name):
        return array
    raise StaleError("The recording was analysed again while it was read. Read it again.")


def _as_segments(segments: Iterable[Segment | Mapping[str, Any]]) -> list[Segment]:
    try:
        return [Segment(**{"confidence": 1, **dict(segment)}) for segment in segments]
    except ValidationError as error:
        raise InvalidOptionError(describe_errors(error.errors())) from error


def _checked(limit: int | None) -> int | None:
    if limit is not None and limit < 1:
        raise InvalidOptionError(f"limit={limit} is not valid. Give 1 or more, or None for all.")
    return limit
