"""Chooses how to write a sound: in its own format where FFmpeg can, or in the one asked for."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import av
from av.container import OutputContainer

from earmark.cutting import containers as kinds
from earmark.cutting.containers import Container
from earmark.cutting.options import AudioFormat
from earmark.cutting.sound import Sound, is_named
from earmark.errors import InvalidOptionError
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
_WITH_TRACKS = {
    AudioFormat.MKA: kinds.MKA,
    AudioFormat.MP4: kinds.MP4,
    AudioFormat.MKV: kinds.MKV,
    AudioFormat.MOV: kinds.MOV,
}
# Layouts without a subwoofer, by their number of channels.
_FULL_RANGE = {3: ["3.0"], 4: ["quad"], 6: ["6.0"], 7: ["7.0"], 8: ["octagonal"]}
_MOST_SPEAKERS = 8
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

    def __str__(self) -> str:
        return f"{self.codec} in a {self.container.suffixes[0]} file"

    @property
    def codec(self) -> str:
        return av.Codec(self.encoder, "w").canonical_name

    @property
    def is_lossless(self) -> bool:
        return bool(av.Codec(self.encoder, "w").lossless) or self.encoder.startswith("pcm_")

    def add_to(self, output: OutputContainer) -> av.AudioStream:
        # FFmpeg counts its Vorbis encoder, and 32 bits in FLAC, as experimental.
        options = {"strict": "experimental"}
        if self.encoder == "flac":
            # At high rates FFmpeg would make frames so large that it cannot read them back.
            options["frame_size"] = "4096"
        if self.encoder == "libopus" and self.layout.nb_channels > 2:
            # Left to itself, FFmpeg puts five or seven channels in the wrong order.
            options["mapping_family"] = "1" if is_named(self.layout) else "255"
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


def choose_encoding(
    sound: Sound, choices: Sequence[Choice], *, may_convert: bool, keeps_rate: bool
) -> Encoding:
    """The rate and the channels change only if no choice can hold them."""
    exact = [_encoding(sound, *choice) for choice in choices if choice[1] in av.codecs_available]
    for encoding in chain(*map(_renamed, exact), *map(_converted, exact if may_convert else [])):
        if (encoding.rate == sound.rate or not keeps_rate) and encoding.works():
            return encoding
    raise InvalidOptionError(
        f"That format cannot hold {sound.layout.nb_channels} channels at {sound.rate} Hz. "
        "Choose another sample rate, or the format wav."
    )


def playable_encoding(sound: Sound) -> Encoding:
    return _encoding(sound, kinds.WAV, "pcm_s16le")


def choices_for(sound: Sound, format: AudioFormat | None) -> list[Choice]:
    """The best first."""
    if format is None:
        return _like_source(sound) + _lossless(sound)
    choices = {
        AudioFormat.WAV: [(kinds.WAV, f"pcm_{sound.depth}le")],
        AudioFormat.AIFF: [(kinds.AIFF, f"pcm_{sound.depth}be")],
        AudioFormat.FLAC: _BY_CODEC["flac"],
        AudioFormat.MP3: _BY_CODEC["mp3"],
        AudioFormat.M4A: _BY_CODEC["alac" if sound.codec == "alac" else "aac"],
        AudioFormat.OPUS: _BY_CODEC["opus"],
        AudioFormat.OGG: _IN_OGG,
    }
    return choices.get(format) or choices_in(_WITH_TRACKS[format], sound)


def choices_in(container: Container, sound: Sound) -> list[Choice]:
    """For a container of several tracks: the sound's own codec, or one that loses as little."""
    lossless = [f"pcm_{sound.depth}le"] if "pcm" in container.encoders else []
    own = [name for _, name in _BY_CODEC.get(sound.codec, []) if name in container.encoders]
    names = [*own, *lossless * sound.is_lossless, container.encoders[0], *lossless]
    return [(container, name) for name in names]


def notices_about(encoding: Encoding, sound: Sound, format: AudioFormat | None) -> list[Notice]:
    """How the new sound differs from this one, other than was asked for."""
    details = {}
    if not format and encoding.codec != sound.codec and not sound.codec.startswith("pcm_"):
        details["other_format"] = (
            f"Earmark cannot write this {sound.codec} sound, and writes {encoding} instead. "
            "The option `format` chooses another."
        )
    if (encoding.rate, encoding.layout.nb_channels) != (sound.rate, sound.layout.nb_channels):
        details["converted"] = (
            f"{format or encoding.codec} cannot hold {sound.layout.nb_channels} channels at "
            f"{sound.rate} Hz, so they become {encoding.layout.nb_channels} at {encoding.rate} Hz."
        )
    return [Notice(code=code, detail=detail) for code, detail in details.items()]


def _like_source(sound: Sound) -> list[Choice]:
    is_pcm = sound.codec.startswith("pcm_")
    choices = [(kinds.WAV, sound.codec)] if is_pcm else _BY_CODEC.get(sound.codec, [])
    if sound.demuxer == "ogg" and sound.codec == "flac":
        return [(kinds.OGG, "flac")]
    if sound.picture is not None:
        return choices
    # Compressed sound in WAV or AIFF is padded to whole blocks, and could not be cut exactly.
    shared = _PCM_CONTAINERS if is_pcm else _SHARED_CONTAINERS
    return [(own, name) for own in shared.get(sound.demuxer, []) for _, name in choices] + choices


def _lossless(sound: Sound) -> list[Choice]:
    wav = choices_for(sound, AudioFormat.WAV)
    if sound.demuxer == "wav" or sound.codec.startswith("pcm_"):
        return wav
    return [(kinds.FLAC, "flac"), *wav]


def _encoding(sound: Sound, container: Container, encoder: str) -> Encoding:
    channels = sound.layout.nb_channels
    bit_rate = _OPUS_CHANNEL_BIT_RATE if encoder == "libopus" else _CHANNEL_BIT_RATE
    if av.Codec(encoder, "w").canonical_name == sound.codec:
        # The source's own, unless that is too low to be encoded a second time.
        least = min(_LEAST_CHANNEL_BIT_RATE, 2 * sound.rate)
        bit_rate = min(max(sound.channel_bit_rate or bit_rate, least), _MOST_CHANNEL_BIT_RATE)
    return Encoding(container, encoder, sound.rate, sound.layout, sound.depth, channels * bit_rate)


def _renamed(encoding: Encoding) -> Iterator[Encoding]:
    """Many files name no speakers for their channels, or others than an encoder knows.

    No channel may become the subwoofer's by that: lossy encoders keep only its bass.
    """
    own, count = encoding.layout, encoding.layout.nb_channels
    if is_named(own) or encoding.encoder.startswith("pcm_"):
        yield encoding
    usual = [av.AudioLayout(f"{count}c")] if count <= _MOST_SPEAKERS else []
    layouts = [layout for layout in usual if _subwoofers(layout) == _subwoofers(own)]
    layouts += map(av.AudioLayout, [*_FULL_RANGE.get(count, []), f"{count} channels"])
    for layout in layouts + usual * encoding.is_lossless:
        yield replace(encoding, layout=layout)


def _subwoofers(layout: av.AudioLayout) -> list[int]:
    return [n for n, channel in enumerate(layout.channels) if channel.name.startswith("LFE")]


def _converted(encoding: Encoding) -> Iterator[Encoding]:
    rates = av.Codec(encoding.encoder, "w").audio_rates or [encoding.rate]
    rate = min((rate for rate in rates if rate >= encoding.rate), default=max(rates))
    yield from _renamed(replace(encoding, rate=rate))
    stereo = av.AudioLayout("stereo")
    yield replace(encoding, rate=rate, layout=stereo, bit_rate=2 * _CHANNEL_BIT_RATE)
