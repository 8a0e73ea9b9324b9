"""The kinds of media file that Earmark writes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal


@dataclass(frozen=True)
class Container:
    muxer: str
    media_type: str
    suffixes: tuple[str, ...]  # the usual one first
    options: Mapping[str, str] = field(default_factory=dict)
    covers: Literal["stream", "tag"] | None = None  # how it holds cover art
    tags: Literal["id3", "vorbis", "mp4", "riff"] | None = None
    max_bytes: float = math.inf
    # Only of those that hold several tracks: the usual encoder first.
    encoders: tuple[str, ...] = ()

    def suffix_like(self, name: str) -> str:
        """That file's suffix, if it is one of ours."""
        suffix = PurePosixPath(name).suffix.lower()
        return suffix if suffix in self.suffixes else self.suffixes[0]


_WITH_TAGS = {"write_id3v2": "1"}
_IN_MP4 = ("aac", "ac3", "eac3", "alac")
_IN_MATROSKA = (*_IN_MP4, "libmp3lame", "mp2", "libopus", "flac", "wavpack", "tta", "pcm")

# RF64 takes over where a WAV passes 4 GB.
WAV = Container("wav", "audio/wav", (".wav", ".bwf"), {"rf64": "auto"}, tags="riff")
W64 = Container("w64", "audio/x-w64", (".w64",))
AIFF = Container(
    "aiff", "audio/aiff", (".aiff", ".aif", ".aifc"), _WITH_TAGS, tags="id3", max_bytes=2**32
)
CAF = Container("caf", "audio/x-caf", (".caf",))
AU = Container("au", "audio/basic", (".au",))
FLAC = Container("flac", "audio/flac", (".flac",), covers="stream", tags="vorbis")
WAVPACK = Container("wv", "audio/x-wavpack", (".wv",))
TTA = Container("tta", "audio/x-tta", (".tta",))
MP3 = Container("mp3", "audio/mpeg", (".mp3",), covers="stream", tags="id3")
MP2 = Container("mp2", "audio/mpeg", (".mp2",))
M4A = Container(
    "mp4",
    "audio/mp4",
    (".m4a", ".m4b"),
    {"brand": "M4A "},
    covers="stream",
    tags="mp4",
    encoders=("aac", "alac"),
)
ADTS = Container("adts", "audio/aac", (".aac",), _WITH_TAGS, tags="id3")
OGG = Container("ogg", "audio/ogg", (".ogg", ".oga"), covers="tag", tags="vorbis")
OPUS = Container("opus", "audio/ogg", (".opus", ".ogg"), covers="tag", tags="vorbis")
WEBM = Container("webm", "audio/webm", (".webm",), encoders=("libopus",))
MKA = Container("matroska", "audio/x-matroska", (".mka",), encoders=_IN_MATROSKA)
AC3 = Container("ac3", "audio/ac3", (".ac3",))
EAC3 = Container("eac3", "audio/eac3", (".eac3",))
WMA = Container("asf", "audio/x-ms-wma", (".wma",))

MP4 = Container("mp4", "video/mp4", (".mp4",), tags="mp4", encoders=_IN_MP4)
MOV = Container("mov", "video/quicktime", (".mov",), encoders=(*_IN_MP4, "pcm"))
MKV = Container("matroska", "video/x-matroska", (".mkv",), encoders=_IN_MATROSKA)
