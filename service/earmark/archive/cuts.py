"""What a cut of an archived recording starts from: its file, and its segments as corrected."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from earmark.archive.archive import Archive, Reference
from earmark.archive.schemas import Recording
from earmark.cutting.options import CutOptions
from earmark.cutting.selection import Found, segment_options, stored
from earmark.detection.bundle import shipped_sounds


@dataclass(frozen=True)
class StoredCut:
    recording: Recording
    file: BinaryIO
    found: Found
    options: CutOptions  # with the track, the channel and the range that were analysed


@contextmanager
def stored_cut(archive: Archive, reference: Reference, options: CutOptions) -> Iterator[StoredCut]:
    """Nothing is analysed again. Other rules are applied to the stored scores."""
    with archive.audio(reference) as audio:
        usual = archive.get(reference)
        # One that the recording was not analysed for is refused with that reason.
        sounds = [*usual.sounds, *shipped_sounds()]
        rules = segment_options(options, list(usual.results[0].totals), sounds)
        rules = rules.changed(track=None, channel=None)
        analysis = archive.get(reference, **dict(rules))
        found = stored(analysis, options, is_corrected=analysis.recording.corrected)
        analysed = {"track": audio.track, "channel": audio.channel}
        update: dict[str, object] = {
            k: v for k, v in analysed.items() if getattr(options, k) is None
        }
        if not audio.reaches_end:
            update["end"] = found.extent[1]
        yield StoredCut(analysis.recording, audio.file, found, options.model_copy(update=update))
