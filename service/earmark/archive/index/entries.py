"""Putting an analysis into the archive. Doing it twice changes nothing."""

import json
import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import sqlalchemy as sa

from earmark.archive import changes
from earmark.archive.changes import derive
from earmark.archive.corrections import pieces
from earmark.archive.corrections.alignment import ARRAYS, is_identical
from earmark.archive.corrections.heirs import reclaim
from earmark.archive.edges import heard_in
from earmark.archive.index.moves import Moves
from earmark.archive.index.names import keep_apart, name_columns
from earmark.archive.index.source_settings import Remembered, SourceSettings, silence_in
from earmark.archive.index.starts import clock_columns, settle_doubled_hours
from earmark.archive.schemas import Change, Kept
from earmark.archive.tenant import WHOLE, Tenant, take_turn
from earmark.detection.bundle import Manifest
from earmark.detection.findings import Findings, scores_name
from earmark.detection.plan import plan_models
from earmark.detection.segments import Rule, Segmenter, in_order, totals_of
from earmark.detection.shaper import SCORE_SCALE, segments_among
from earmark.detection.spool import Series, Spool, SpooledArray, parts_of
from earmark.options import Options
from earmark.results import Analysis, AudioInfo, Segment
from earmark.sources.origins import Origin
from earmark.store.analyses import add_analyses, read_arrays, release
from earmark.store.database import upsert
from earmark.store.encoding import Document, Packed, pack
from earmark.store.keys import key_of
from earmark.store.tables import contents, label_totals, named_sounds, recordings, revisions

# A batch's item looks for its old location among this many equal files, the corrected ones first.
_MOST_TWINS = 32
_BY_IDENTITY = changes.ROWS.where(recordings.c.identity == sa.bindparam("identity"))


@dataclass(frozen=True)
class Result:
    """One model's analysis, as a recording holds it."""

    document: Document
    packed: Packed
    standard: bool  # by the bundle's best model, under its own rules
    sounds: Sequence[str] = ()  # the named ones that a new analysis has listened for

    @property
    def analysis(self) -> Analysis:
        return self.document.analysis


@dataclass(frozen=True)
class Entry:
    owner: str
    name: str
    part: str
    origin: Origin
    result: Result
    moved_from: str | None  # the identity of a recording whose file this was
    track: str = ""
    gated: bool = False
    settings: SourceSettings = field(default_factory=SourceSettings)

    @property
    def identity(self) -> str:
        if self.origin.location is None:
            # The same sound may have been on air twice.
            aired = filter(None, [self.settings.started_at, self.settings.feed])
            return key_of(self.owner, self.name, self.origin.content_hash, self.part, *aired)
        return key_of(self.owner, self.origin.location, self.part)

    @property
    def subject(self) -> str:
        return changes.subject_of(self.owner, self.origin.content_hash, self.part)


def result_of(findings: Findings, options: Options, manifest: Manifest) -> Result:
    """The best of its models."""
    plan, best = plan_models(manifest, options)[0], manifest.models[0]
    (result, *others), audio = findings.analysis.results, findings.analysis.audio
    if options.pad or options.max_segment:  # they belong to an export, and would bend the totals
        segments = _as_found(findings.arrays[scores_name(result.model)], plan.rules, audio)
        totals = totals_of(segments, plan.rules)
        result = result.model_copy(update={"segments": segments, "totals": totals})
    unwanted = {scores_name(other.model) for other in others}
    arrays = {name: array for name, array in findings.arrays.items() if name not in unwanted}
    # Named sounds that a batch asked for are kept like the others, unless it asked for no more.
    rules = {x: rule for x, rule in plan.rules.items() if x not in plan.sounds} or plan.rules
    if rules != plan.rules:
        own, columns = arrays[name := scores_name(result.model)], [x in rules for x in plan.rules]
        arrays[name] = fewer = SpooledArray(Spool(), own.start, own.hop)
        for part in parts_of(own):
            fewer.extend(part.values[:, columns])
        segments = [segment for segment in result.segments if segment.label in rules]
        totals = totals_of(segments, rules)
        result = result.model_copy(update={"segments": segments, "totals": totals})
    analysis = findings.analysis.model_copy(update={"results": [result]})
    document = Document(analysis=analysis, rules=rules, sounds=findings.sounds)
    standard = plan.entry == best and rules == best.rules
    return Result(document, pack(document, arrays), standard, list(findings.sounds.rules))


def _as_found(scores: Series, rules: Mapping[str, Rule], audio: AudioInfo) -> list[Segment]:
    segmenters = [Segmenter(label, rule, start_s=audio.start) for label, rule in rules.items()]
    segments, left = [], scores.length
    for part in parts_of(scores):
        left -= part.length
        for segmenter, row in zip(segmenters, part.values.T / np.float32(SCORE_SCALE), strict=True):
            events = segmenter.push(row, duration_s=None if left else audio.duration)
            segments += segments_among(events)
    return in_order(segments)


def prepare(
    tenant: Tenant,
    origin: Origin,
    findings: Findings,
    options: Options,
    manifest: Manifest,
    clock: Mapping[str, str],
) -> Entry:
    """The slow half of keeping a batch's result, which belongs outside any transaction."""
    chosen = options.model_dump_json(
        include={"start", "end", "track", "channel"}, exclude_defaults=True
    )
    part, name = WHOLE if chosen == "{}" else chosen, findings.analysis.audio.name
    moved_from = Moves(tenant, part, most_twins=_MOST_TWINS).claim(origin)
    result = result_of(findings, options, manifest)
    given = SourceSettings(**clock, silence=silence_in(options.threshold)).given
    known = Remembered(tenant).at(origin.location) if origin.location else SourceSettings()
    settings = known.model_copy(update=given)
    return Entry(
        tenant.owner, name, part, origin, result, moved_from, gated=True, settings=settings
    )


def keep(connection: sa.Connection, entry: Entry) -> Kept:
    return keep_all(connection, [entry])[0]


def keep_all(connection: sa.Connection, entries: Sequence[Entry]) -> list[Kept]:
    """Entries are of one owner and of different sources. New ones go in together, for speed."""
    take_turn(connection)
    identities = [entry.identity for entry in entries]
    query = sa.select(recordings.c.identity).where(recordings.c.identity.in_(identities))
    taken, kept, new = set(connection.scalars(query)), {}, {}
    for identity, entry in zip(identities, entries, strict=True):
        if identity in taken or entry.moved_from:
            kept[identity] = _keep_familiar(connection, entry)
        else:
            new[identity] = entry
    if new:
        kept |= zip(new, _insert(connection, list(new.values())), strict=True)
    if entries:
        _note_sounds(connection, [entry.result for entry in entries])
        keep_apart(connection, entries[0].owner, [entry.name for entry in entries])
        settle_doubled_hours(connection, entries[0].owner, [own.id for own in kept.values()])
    return [kept[identity] for identity in identities]


def _note_sounds(connection: sa.Connection, results: Sequence[Result]) -> None:
    by_bundle = {result.analysis.bundle: result.sounds for result in results if result.sounds}
    if rows := [{"bundle": own, "label": x} for own, labels in by_bundle.items() for x in labels]:
        connection.execute(upsert(connection, named_sounds).on_conflict_do_nothing(), rows)


def _keep_familiar(connection: sa.Connection, entry: Entry) -> Kept:
    content_hash = entry.origin.content_hash
    here = connection.execute(_BY_IDENTITY, {"identity": entry.identity}).first()
    if entry.moved_from and not (here and here.content_hash == content_hash):
        before = connection.execute(_BY_IDENTITY, {"identity": entry.moved_from}).first()
        if before and before.content_hash == content_hash:
            overwritten = here is not None and changes.remove(connection, here)
            set_aside = _update(connection, before, entry).set_aside
            return Kept(
                before.id, Change.MOVED, set_aside, here.id if here and overwritten else None
            )
    return _update(connection, here, entry) if here else _insert(connection, [entry])[0]


def _insert(connection: sa.Connection, entries: Sequence[Entry]) -> list[Kept]:
    by_id = {secrets.token_hex(16): entry for entry in entries}
    derived = {own_id: _derived(entry) for own_id, entry in by_id.items()}
    packed = [entry.result.packed for entry in entries]
    analysed = dict(zip(by_id, add_analyses(connection, packed), strict=True))
    rows = [
        {"id": own_id, "owner": entry.owner, "part": entry.part, "gated": entry.gated}
        | _place_columns(entry)
        | _origin_columns(entry, entry.settings.over(""))
        | derived[own_id].recording
        for own_id, entry in by_id.items()
    ]
    inserted = recordings.insert().returning(recordings.c.id, recordings.c.number)
    held, totals = [], []
    for own_id, number in connection.execute(inserted, rows):
        key, own = {"recording": number}, derived[own_id]
        held.append(
            key | own.contents | {"analysis": analysed[own_id], "subject": by_id[own_id].subject}
        )
        totals += [key | total for total in own.label_totals]
    connection.execute(contents.insert(), held)
    connection.execute(label_totals.insert(), totals)
    files = {own_id: entry.subject for own_id, entry in by_id.items() if entry.origin.location}
    for own_id in reclaim(connection, entries[0].owner, files):
        changes.refresh(connection, own_id)
    return [Kept(own_id, Change.NEW) for own_id in by_id]


def _update(connection: sa.Connection, row: changes.Row, entry: Entry) -> Kept:
    result, changed = entry.result, row.content_hash != entry.origin.content_hash
    before = json.loads(row.settings or "{}")
    if row.identity != entry.identity:  # only a start that was given belongs to the file itself
        before = {name: value for name, value in before.items() if name == "started_at"}
    settings = entry.settings.over(json.dumps(before))
    columns = _origin_columns(entry, settings) | {"gated": row.gated and entry.gated}
    if row.identity != entry.identity:
        columns |= _place_columns(entry)
    connection.execute(recordings.update().where(recordings.c.number == row.number), columns)
    alike = row.bundle == result.analysis.bundle and row.track == entry.track
    if not changed and alike and row.standard and result.standard:
        if changes.silence_level(settings) != changes.silence_level(row.settings):
            changes.refresh(connection, row.id)
        return Kept(row.id, Change.NONE)
    (number,) = add_analyses(connection, [result.packed])
    held = {"analysis": number, "subject": entry.subject, "head": None, "tail": None}
    connection.execute(contents.update().where(contents.c.recording == row.number), held)
    set_aside = _carry_corrections(connection, row, number, entry.subject)
    release(connection, [row.analysis])
    if changed and entry.origin.location:
        reclaim(connection, entry.owner, {row.id: entry.subject})
    changes.refresh(connection, row.id)
    return Kept(row.id, Change.CHANGED if changed else Change.REANALYSED, set_aside)


def _carry_corrections(
    connection: sa.Connection, row: changes.Row, analysis: int, subject: str
) -> bool:
    """To a new analysis. Even of the same file, it may be of another track or clock."""
    if not pieces.at_home(connection, row.id):
        return False
    new = read_arrays(connection, analysis, ARRAYS)
    # Then the old one need not be kept, and it may lack a fingerprint.
    if is_identical(read_arrays(connection, row.analysis, ARRAYS), new):
        own = revisions.update().where(revisions.c.analysis == row.analysis)
        connection.execute(own, {"analysis": analysis})
    return pieces.follow(connection, row.id, new, subject)


def _place_columns(entry: Entry) -> dict[str, object]:
    location = entry.origin.location
    source = None if location is None else os.fsencode(location)
    return {"identity": entry.identity, "source": source} | name_columns(entry.owner, entry.name)


def _derived(entry: Entry) -> changes.Derived:
    document, level = entry.result.document, changes.silence_level(entry.settings.over(""))
    return derive(document, None, heard_in(document, entry.result.packed.chunks.named, level))


def _origin_columns(entry: Entry, settings: str) -> dict[str, object]:
    origin, audio = entry.origin, entry.result.analysis.audio
    path = origin.location or entry.name
    return clock_columns(path, settings, audio.recorded_at, entry.part) | {
        "stamp": origin.stamp,
        "trail": origin.trail,
        "modified_at": origin.modified_at,
        "content_hash": origin.content_hash,
        "bundle": entry.result.analysis.bundle,
        "standard": entry.result.standard,
        "track": entry.track,
    }
