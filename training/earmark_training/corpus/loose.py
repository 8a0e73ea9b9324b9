"""Recordings in a folder, labelled by a table, by files beside them, or by their folder's name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from earmark.labels import Labelling, NotLabelsError, Span, read_label_file
from earmark.labels.files import SUBTITLE_SUFFIXES, SUFFIXES, TABLE_SUFFIXES
from earmark.labels.names import keys_of_name, keys_of_path
from earmark.sources.listing import Listing
from earmark_training.corpus.catalogued import in_split
from earmark_training.corpus.clips import BACKGROUND, BUILT_IN, Clip
from earmark_training.corpus.recordings import Recordings
from earmark_training.errors import CorpusError
from earmark_training.jobs.progress import say


@dataclass(frozen=True)
class _Claim:
    """What one label file says about one recording."""

    recording: Path
    file: Path
    labelling: Labelling
    listed: bool  # by a file about many recordings, and not by one that is named after it


def read_loose(source: Path, split: str) -> list[Clip]:
    """`source` is a folder, or one label file whose recordings lie in or under its own folder."""
    folder = source if source.is_dir() else source.parent
    found = Listing([folder]).entries
    audio = [Path(item.path) for item in found if item.expected]
    files = [Path(item.path) for item in found if Path(item.path).suffix.lower() in SUFFIXES]
    recordings = Recordings(audio)
    claims: list[_Claim] = []
    unread: dict[Path, NotLabelsError] = {}
    for file in files if source.is_dir() else [source]:
        try:
            claims += _claims(file, read_label_file(file), recordings)
        except NotLabelsError as error:
            if file == source:
                raise
            # Notes and transcripts may lie about, unless a recording has nothing else.
            if own := recordings.beside(file):
                unread[own] = error
    if source.is_dir():
        claims = _without_stray_subtitles(claims, audio, folder)
    clips = _clips([c for c in claims if in_split(c.labelling, split) and not c.labelling.skipped])
    claimed = {claim.recording for claim in claims}
    rest = [path for path in audio if path not in claimed]
    if source.is_dir() and not any(claim.listed for claim in claims):
        labelled = {path.parent for path in claimed}
        clips += [_by_folder(path, folder, labelled, unread.get(path)) for path in rest]
    elif rest:
        say(f"{len(rest)} recordings in no table are left out, such as {rest[0]}.")
    _mention_what_is_left_out([claim.labelling for claim in claims])
    return sorted(clips, key=lambda clip: clip.path)


def _claims(file: Path, labellings: Sequence[Labelling], recordings: Recordings) -> list[_Claim]:
    own = recordings.beside(file)
    if own and not labellings:
        return [_Claim(own, file, Labelling("", str(file)), listed=False)]
    single = len({labelling.recording for labelling in labellings}) == 1
    claims, missing = [], []
    for labelling in labellings:
        # A file about one recording may call it anything, since files get renamed.
        if path := _recording_of(labelling, file, own, recordings) or (own if single else None):
            claims.append(_Claim(path, file, labelling, listed=not own))
        elif labelling.recording:
            missing.append(labelling)
        elif labelling.spans and file.suffix.lower() not in SUBTITLE_SUFFIXES:
            raise CorpusError(
                f"{file} holds labels, but there is no recording named {file.stem}. Add it."
            )
    # In a typed table a missing name is a slip. A tool's export may just cover more recordings.
    if missing and (file.suffix.lower() in TABLE_SUFFIXES or not claims):
        raise CorpusError(
            f"{missing[0].origin}: there is no recording {missing[0].recording!r} in "
            f"{file.parent} or under it. Correct the name, or add the file."
        )
    if missing:
        say(f"{file} labels {len(missing)} absent recording(s), such as {missing[0].recording}.")
    return claims


def _recording_of(
    labelling: Labelling, file: Path, own: Path | None, recordings: Recordings
) -> Path | None:
    keys = keys_of_name(labelling.recording)
    if not keys:
        return None
    if own and keys[0] in keys_of_path(own):
        return own
    return recordings.named(labelling.recording, near=file.parent, origin=labelling.origin)


def _without_stray_subtitles(
    claims: Sequence[_Claim], audio: Sequence[Path], corpus: Path
) -> list[_Claim]:
    """In a class folder, subtitles merely came with a recording, and the folder gives the label."""
    claimed = {claim.recording for claim in claims}
    with_bare_clips = {path.parent for path in audio if path not in claimed}

    def is_stray(claim: _Claim) -> bool:
        folder = claim.recording.parent
        if claim.file.suffix.lower() not in SUBTITLE_SUFFIXES or folder == corpus:
            return False
        name = _class_of(claim.recording, corpus).casefold()
        labels = {span.label.casefold() for span in claim.labelling.spans}
        if name in (*BUILT_IN, *BACKGROUND) and not labels.intersection((name, *BUILT_IN)):
            return True
        # Elsewhere, Earmark's own labels mean that the other recordings' files are missing.
        own_labels = bool(labels.intersection(BUILT_IN))
        return folder in with_bare_clips and (name in (*BUILT_IN, *BACKGROUND) or not own_labels)

    kept = []
    for claim in claims:
        if is_stray(claim):
            say(f"{claim.file} lies in a class folder, so its cues are not taken for labels.")
        else:
            kept.append(claim)
    return kept


def _clips(claims: Sequence[_Claim]) -> list[Clip]:
    by_file: dict[Path, dict[Path, list[Span]]] = {}
    groups: dict[Path, str] = {}
    for claim in claims:
        spans = by_file.setdefault(claim.recording, {}).setdefault(claim.file, [])
        spans += _of_classes(claim.labelling.spans)
        groups[claim.recording] = claim.labelling.columns.get("group", "")
    clips = []
    for recording, files in by_file.items():
        (first, spans), *others = files.items()
        for other, its in others:
            if _compared(its) != _compared(spans):
                raise CorpusError(f"{first} and {other} disagree on {recording.name}. Remove one.")
        clips.append(Clip(recording, tuple(spans), groups[recording]))
    return clips


def _compared(spans: Sequence[Span]) -> set[tuple[str, float, float, bool]]:
    return {(s.label.casefold(), round(s.start, 3), round(s.end, 3), s.sure) for s in spans}


def _of_classes(spans: Sequence[Span]) -> Iterator[Span]:
    return (span for span in spans if span.label.casefold().strip("_") not in BACKGROUND)


def _by_folder(path: Path, corpus: Path, labelled: set[Path], unread: Exception | None) -> Clip:
    if path.parent == corpus or path.parent in labelled:
        raise unread or CorpusError(
            f"{path} has no labels. Move it into a folder named after its class, or put "
            f"{path.stem}.txt beside it. An empty one says that it holds no class."
        )
    if unread:
        say(f"{path} is labelled by its folder. {unread}")
    return Clip(path, tuple(_of_classes([Span(_class_of(path, corpus), origin=str(path))])))


def _class_of(path: Path, corpus: Path) -> str:
    return path.relative_to(corpus).parts[0]


def _mention_what_is_left_out(labellings: Sequence[Labelling]) -> None:
    if points := [origin for labelling in labellings for origin in labelling.points]:
        say(f"{len(points)} label(s) without a length are left out, such as {points[0]}.")
    if skipped := [labelling.origin for labelling in labellings if labelling.skipped]:
        say(f"{len(skipped)} task(s) that nobody labelled are left out, such as {skipped[0]}.")
