"""Chooses how to write a sound: in its own format where FFmpeg can, or in the one asked for."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import BinaryIO

import av
from av.container import OutputContainer

from earmark.audio.container import open_container
from earmark.audio.track_choice import choose_track, track_number
from earmark.cutting import containers as kinds
from earmark.cutting.containers import Container
from earmark.cutting.options import AudioFormat
from earmark.cutting.sound import Sound
from earmark.errors import InvalidOptionError
from earmark.options import TrackChoice
from earmark.results import Notice

Choice = tuple[Container, str]  # with the encoder's name

# PyAV's wheels lack libvorbis, and FFmpeg's own Vorbis encoder writes only stereo.
_IN_OGG = [(kinds.OGG, "libvorbis"), (kinds.OGG, "vorbis"), (kinds.OGG, "flac")]
_BY_CODEC: dict[str, list[Choice]] = {
    "aac": [(kinds.M4A, "aac")],
    "aac_latm": [(kinds.M4A, "aac")],
    "ac3": [(kinds.AC3, "ac3")],
    "alac": [(kinds.M4A, "alac")],
    "eac3": [(kinds.EAC3, "eac3")],
    "flac": [(kinds.FLAC, "flac")],
    "mp2": [(kinds.MP2, "mp2")],
    "mp3": [(kinds.MP3, "libmp3lame")],
    "opus": [(kinds.OPUS, "libopus")],
    "tta": [(kinds.TTA, "tta")],
    "vorbis": _IN_OGG,
    "wavpack": [(kinds.WAVPACK, "wavpack")],
    "wmav1": [(kinds.WMA, "wmav1")],
    "wmav2": [(kinds.WMA, "wmav2")],
}
# By FFmpeg's name for their reader.
_PCM_CONTAINERS = {"aiff": [kinds.AIFF], "au": [kinds.AU], "caf": [kinds.CAF], "w64": [kinds.W64]}
_SHARED_CONTAINERS = {"aac": [kinds.ADTS], "matroska,webm": [kinds.WEBM, kinds.MKA]}
_SAMPLE_FORMATS = {"s16": "s16", "s24": "s32", "s32": "s32", "f32": "flt", "f64": "dbl"}
_STREAMINFO_BYTES = 34
_CHANNEL_BIT_RATE, _OPUS_CHANNEL_BIT_RATE = 96_000, 64_000
_LEAST_CHANNEL_BIT_RATE, _MOST_CHANNEL_BIT_RATE = 48_000, 256_000


@dataclass(frozen=True)
class Encoding:
    container: Container
    encoder: str
    rate: int
    layout: av.AudioLayout
    depth: str  # for lossless encoders: s16, s24, s32, f32 or f64
    bit_rate: int  # for lossy ones

    @property
    def is_lossless(self) -> bool:
        return bool(av.Codec(self.encoder, "w").lossless) or self.encoder.startswith("pcm_")

    def add_to(self, output: OutputContainer) -> av.AudioStream:
        # FFmpeg counts its Vorbis encoder, and 32 bits in FLAC, as experimental.
        options = {"strict": "experimental"}
        if self.encoder == "flac":
            # At high rates FFmpeg would make frames so large that it cannot read them back.
            options["frame_size"] = "4096"
        stream = output.add_stream(self.encoder, self.rate, options, layout=self.layout)
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.thread_count = 1
        if not self.is_lossless:
            stream.bit_rate = self.bit_rate
            stream.codec_context.format = self._sample_format("flt")
        elif not self.encoder.startswith("pcm_"):
            stream.codec_context.format = self._sample_format(_SAMPLE_FORMATS[self.depth])
            if stream.codec_context.format.packed.name == "s32":
                bits = "32" if self.depth == "s32" else "24"
                stream.codec_context.options["bits_per_raw_sample"] = bits
        return stream

    def _sample_format(self, wanted: str) -> av.AudioFormat:
        formats = av.Codec(self.encoder, "w").audio_formats or []
        return max(formats, key=lambda format: (format.packed.name == wanted, format.bytes))

    def works(self) -> bool:
        """Only FFmpeg knows every limit of its encoders and containers, so it is asked."""
        try:
            with av.open(io.BytesIO(), "w", self.container.muxer) as output:
                self.add_to(output)
                output.start_encoding()
        except (av.FFmpegError, ValueError):
            return False
        return True


def bit_rate_of(file: BinaryIO, track: TrackChoice | None) -> int | None:
    with open_container(file) as container:
        own = choose_track(container, track_number(file, track)).codec_context.bit_rate
        # Ogg and Matroska state only that of the whole file.
        return own or (container.bit_rate if len(container.streams) == 1 else None)


def choose_encoding(
    sound: Sound, format: AudioFormat | None, *, source_bit_rate: int | None
) -> Encoding:
    """The rate and the channels change only if the format that was asked for needs it."""
    choices = _asked_for(sound, format) if format else _like_source(sound) + _lossless(sound)
    exact = [
        _encoding(sound, *choice, source_bit_rate)
        for choice in choices
        if choice[1] in av.codecs_available
    ]
    for encoding in chain(*map(_renamed, exact), *map(_converted, exact if format else [])):
        if encoding.works():
            return encoding
    raise InvalidOptionError(
        f"{sound.layout.nb_channels} channels at {sound.rate} Hz do not fit that format. "
        "Choose wav."
    )


def playable_encoding(sound: Sound) -> Encoding:
    return _encoding(sound, kinds.WAV, "pcm_s16le", None)


def notices_about(encoding: Encoding, sound: Sound, format: AudioFormat | None) -> list[Notice]:
    """How the new files differ from their source, other than was asked for."""
    codec = av.Codec(encoding.encoder, "w").canonical_name
    written = f"{codec} in a {encoding.container.suffixes[0]} file"
    details = {}
    if sound.is_video:
        details["video_left_out"] = (
            f"This is a video. Only its sound is cut, and written as {written}. To cut the "
            "picture too, take the formats edl or fcp7xml of its analysis to a video editor."
        )
    if not format and codec != sound.codec and not sound.codec.startswith("pcm_"):
        details["other_format"] = (
            f"Earmark cannot write this {sound.codec} sound, and writes {written} instead. "
            "The option `format` chooses another."
        )
    if (encoding.rate, encoding.layout.nb_channels) != (sound.rate, sound.layout.nb_channels):
        details["converted"] = (
            f"{format} cannot hold {sound.layout.nb_channels} channels at {sound.rate} Hz, so "
            f"they become {encoding.layout.nb_channels} at {encoding.rate} Hz."
        )
    return [Notice(code=code, detail=detail) for code, detail in details.items()]


def _like_source(sound: Sound) -> list[Choice]:
    is_pcm = sound.codec.startswith("pcm_")
    choices = [(kinds.WAV, sound.codec)] if is_pcm else _BY_CODEC.get(sound.codec, [])
    if sound.demuxer == "ogg" and sound.codec == "flac":
        return [(kinds.OGG, "flac")]
    if sound.is_video:
        return choices
    # Compressed sound in WAV or AIFF is padded to whole blocks, and could not be cut exactly.
    shared = _PCM_CONTAINERS if is_pcm else _SHARED_CONTAINERS
    return [(own, name) for own in shared.get(sound.demuxer, []) for _, name in choices] + choices


def _lossless(sound: Sound) -> list[Choice]:
    wav = _asked_for(sound, AudioFormat.WAV)
    if sound.demuxer == "wav" or sound.codec.startswith("pcm_"):
        return wav
    return [(kinds.FLAC, "flac"), *wav]


def _asked_for(sound: Sound, format: AudioFormat) -> list[Choice]:
    pcm = "pcm_" + _depth_of(sound)
    choices = {
        AudioFormat.WAV: [(kinds.WAV, pcm + "le")],
        AudioFormat.AIFF: [(kinds.AIFF, pcm + "be")],
        AudioFormat.FLAC: _BY_CODEC["flac"],
        AudioFormat.MP3: _BY_CODEC["mp3"],
        AudioFormat.M4A: _BY_CODEC["alac" if sound.codec == "alac" else "aac"],
        AudioFormat.OPUS: _BY_CODEC["opus"],
        AudioFormat.OGG: _IN_OGG,
    }
    return choices[format]


def _depth_of(sound: Sound) -> str:
    """As PCM names it. Lossy sound has no depth of its own, and gets that of a CD."""
    kind = sound.format.packed.name
    if kind == "s16" or not sound.is_lossless or sound.codec == "dts":
        return "s16"
    if kind != "s32":
        return {"flt": "f32", "dbl": "f64"}[kind]
    if sound.codec == "flac" and len(sound.codec_header) == _STREAMINFO_BYTES:
        bits = (int.from_bytes(sound.codec_header[12:14]) >> 4 & 31) + 1
        return "s32" if bits > 24 else "s24"
    return "s32" if sound.codec.startswith(("pcm_s32", "pcm_s64", "wavpack")) else "s24"


def _encoding(
    sound: Sound, container: Container, encoder: str, source_bit_rate: int | None
) -> Encoding:
    channels = sound.layout.nb_channels
    bit_rate = channels * (_OPUS_CHANNEL_BIT_RATE if encoder == "libopus" else _CHANNEL_BIT_RATE)
    if av.Codec(encoder, "w").canonical_name == sound.codec:
        # The source's own, unless that is too low to be encoded a second time.
        least = channels * min(_LEAST_CHANNEL_BIT_RATE, 2 * sound.rate)
        bit_rate = min(max(source_bit_rate or bit_rate, least), channels * _MOST_CHANNEL_BIT_RATE)
    return Encoding(container, encoder, sound.rate, sound.layout, _depth_of(sound), bit_rate)


def _renamed(encoding: Encoding) -> Iterator[Encoding]:
    """Many files name no speakers for their channels, or others than an encoder knows."""
    yield encoding
    with suppress(ValueError):
        yield replace(encoding, layout=av.AudioLayout(f"{encoding.layout.nb_channels}c"))


def _converted(encoding: Encoding) -> Iterator[Encoding]:
    rates = av.Codec(encoding.encoder, "w").audio_rates or [encoding.rate]
    rate = min((rate for rate in rates if rate >= encoding.rate), default=max(rates))
    yield from _renamed(replace(encoding, rate=rate))
    stereo = av.AudioLayout("stereo")
    yield replace(encoding, rate=rate, layout=stereo, bit_rate=2 * _CHANNEL_BIT_RATE)
