"""Reads a source's tags. FFmpeg knows every format, and tinytag sees every value of a tag."""

import re
from typing import BinaryIO

from tinytag import TinyTag, TinyTagException

from earmark.audio.broadcast import Broadcast
from earmark.audio.container import open_container
from earmark.cutting.tags import id3
from earmark.cutting.tags.covers import covers_of
from earmark.cutting.tags.riff import RecorderNotes
from earmark.cutting.tags.tags import Tags

# These describe the source's encoding, length, loudness or times, and would be false of a cut.
_OUTDATED = re.compile(
    r"major_brand|minor_version|compatible_brands|encoder|itunsmpb|itunnorm|tlen|duration|"
    r"time_reference|timecode|cuesheet|chapter\d+.*|replaygain_.*|r128_.*|"
    r"waveformatextensible_channel_mask",
    re.IGNORECASE,
)
_LYRICS = re.compile(r"(unsynced ?)?lyrics(-.*)?", re.IGNORECASE | re.DOTALL)
# Where tinytag's name differs from FFmpeg's by more than case and underscores.
_FFMPEG_NAMES = {"year": "date", "conductor": "performer", "lyricist": "text"}
_MOST_VALUES = 100


def tags_of(file: BinaryIO, track: int) -> Tags:
    with open_container(file) as container:
        stream = container.streams.audio[track]
        # Ogg keeps its tags with the stream.
        found = container.metadata | (stream.metadata if container.format.name == "ogg" else {})
        chapters = [
            ((float(c["start"] * tick), float(c["end"] * tick)), c["metadata"])
            for c in container.chapters()
            if (tick := c["time_base"])
        ]
        covers, rate, channels = covers_of(container), stream.rate, stream.channels
    listed = _all_values(file)
    text: dict[str, list[str]] = {}
    for key, value in found.items():
        if not _OUTDATED.fullmatch(key):
            name = "lyrics" if _LYRICS.fullmatch(key) else _usual_spelling(key)
            values = [*text.get(name, []), *_values_of(name, value, listed)]
            text[name] = list(dict.fromkeys(values))[:_MOST_VALUES]
    frames = [frame for frame in id3.frames_of(file) if not _OUTDATED.fullmatch(frame.description)]
    broadcast = Broadcast.of(file)
    recorder = (
        RecorderNotes(broadcast, rate, channels) if broadcast.bext or broadcast.ixml else None
    )
    return Tags(text, frames, covers, chapters, recorder)


def _usual_spelling(key: str) -> str:
    return "comment" if key.lower() == "comment" else key


def _all_values(file: BinaryIO) -> dict[str, list[str]]:
    file.seek(0)
    try:
        fields = TinyTag.get(file_obj=file, duration=False).as_dict()
    except TinyTagException:  # a format that it does not know, or a damaged tag
        return {}
    return {_plain(name): values for name, values in fields.items() if isinstance(values, list)}


def _values_of(key: str, value: str, listed: dict[str, list[str]]) -> list[str]:
    """Of several values, FFmpeg gives one, or all with `;` between them."""
    values = listed.get(_plain(key), [])
    # A WAV may hold them twice: as one text, and apart in an ID3 tag.
    if value == "; ".join(apart := [other for other in values if other != value]):
        return apart
    return values if value in values or value == ";".join(values) else [value]


def _plain(name: str) -> str:
    name = name.lower().replace("_", "")
    return _FFMPEG_NAMES.get(name, name)
