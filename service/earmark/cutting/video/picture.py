"""What a source's picture is like, and how to encode one that looks the same."""

import struct
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice
from typing import Any, Self

import av
from av.codec.context import Flags
from av.container import OutputContainer

from earmark.cutting.containers import MP4, Container
from earmark.cutting.video.packets import PictureTrack
from earmark.errors import UndecodableError

# At these rate factors, the difference from the source is hard to see.
SETTINGS = {
    "libx264": {"crf": "18", "preset": "faster"},
    "libx265": {"crf": "19", "preset": "faster", "x265-params": "log-level=none:open-gop=0"},
    "libvpx-vp9": {"crf": "24", "cpu-used": "4", "row-mt": "1"},
    "prores_ks": {},
}
_PRORES_PROFILES = {"apco": 0, "apcs": 1, "apcn": 2, "apch": 3, "ap4h": 4, "ap4x": 5}
# A broadcast capture may start long before its first key frame.
_MOST_OPENING_PACKETS = 1000
_BT_709, _LIMITED_RANGE = 1, 1
_PROGRESSIVE = 1
_NOT_ENCODED = {
    "DOVI_METADATA": "Dolby Vision",
    "DYNAMIC_HDR_PLUS": "HDR10+",
    "SPHERICAL": "the 360° projection",
    "STEREO3D": "the 3D layout",
}
_NOTED = ("DISPLAYMATRIX", "MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL", *_NOT_ENCODED)


@dataclass(frozen=True)
class Picture:
    sample: av.VideoFrame  # the first
    side_data: dict[str, bytes]
    codec: str
    codec_tag: str
    aspect: Fraction | None  # of a pixel
    field_order: int

    @classmethod
    def of(cls, track: PictureTrack) -> Self:
        stream, decoder = track.stream, track.stream.codec_context
        packets = islice(track.packets, _MOST_OPENING_PACKETS)
        for packet in chain(packets, [None]) if decoder else ():
            with suppress(av.FFmpegError):
                for frame in decoder.decode(packet):
                    side_data = {
                        x: bytes(frame.side_data[x]) for x in _NOTED if x in frame.side_data
                    }
                    codec, aspect = decoder.codec.canonical_name, stream.sample_aspect_ratio
                    tag = decoder.codec_tag if codec == "prores" else ""
                    return cls(frame, side_data, codec, tag, aspect, decoder.field_order)
        raise UndecodableError(
            "The picture is damaged, or in a codec that Earmark cannot decode. "
            "Choose an audio format, or the format otio or fcp7xml."
        )

    @property
    def is_deep(self) -> bool:
        return self.sample.format.components[0].bits > 8

    def encoder_in(self, container: Container) -> str:
        """H.264 plays everywhere, but only with 8 bits."""
        names = ["prores_ks"] * (self.codec_tag in _PRORES_PROFILES and container is not MP4)
        names += ["libx265"] * self.is_deep + ["libx264"]
        return next((name for name in names if name in av.codecs_available), "libvpx-vp9")

    def lost_in(self, encoder: str) -> list[str]:
        lost = [name for key, name in _NOT_ENCODED.items() if key in self.side_data]
        has_alpha = any(component.is_alpha for component in self.sample.format.components)
        return lost + ["transparency"] * (has_alpha and encoder != "prores_ks")

    def add_to(
        self, output: OutputContainer, encoder: str, rate: Fraction, scale: int
    ) -> av.VideoStream:
        sample, options = self.sample, dict(SETTINGS[encoder])
        if encoder == "prores_ks":
            options["profile"] = str(_PRORES_PROFILES[self.codec_tag])
        elif encoder == "libx265":
            options["x265-params"] += self._light_levels()
        size: dict[str, Any] = {"width": sample.width, "height": sample.height}
        stream = output.add_stream(encoder, rate, options, time_base=Fraction(1, scale), **size)
        assert isinstance(stream, av.VideoStream)
        context = stream.codec_context
        context.pix_fmt = self._pixel_format(encoder)
        context.thread_type = "AUTO"
        context.color_primaries, context.color_trc = sample.color_primaries, sample.color_trc
        context.colorspace, context.color_range = self._colours()
        if encoder == "libx265" and output.format.name != "matroska":
            context.codec_tag = "hvc1"  # Apple's players take no other
        if sample.interlaced_frame and self.field_order > _PROGRESSIVE and encoder != "libx265":
            context.field_order = self.field_order
            context.flags |= Flags.interlaced_dct | Flags.interlaced_me
        self.shape(stream)
        if matrix := self.side_data.get("DISPLAYMATRIX"):
            stream.set_display_matrix(struct.unpack("9i", matrix))
        return stream

    def shape(self, stream: av.VideoStream) -> None:
        """The container's word on the aspect overrides the codec's."""
        if self.aspect:
            stream.codec_context.sample_aspect_ratio = self.aspect

    def fitted(self, frame: av.VideoFrame, stream: av.VideoStream) -> av.VideoFrame:
        """The encoder converts the rest itself, but would choose its own colours for RGB."""
        if not frame.format.is_rgb and not frame.format.has_palette:
            return frame
        return frame.reformat(
            format=stream.pix_fmt, dst_colorspace="ITU709", dst_color_range=_LIMITED_RANGE
        )

    def _colours(self) -> tuple[int, int]:
        if self.sample.format.is_rgb or self.sample.format.has_palette:
            return _BT_709, _LIMITED_RANGE
        return self.sample.colorspace, self.sample.color_range

    def _pixel_format(self, encoder: str) -> str:
        """Players expect 4:2:0, which needs an even width and height."""
        sample, own = self.sample, self.sample.format.name
        if encoder == "prores_ks":
            return own.replace("p12", "p10")
        is_odd = sample.width % 2 or sample.height % 2
        sampling = "444" if is_odd else next((s for s in ("422", "444") if s in own), "420")
        return f"yuv{sampling}p{'10le' * self.is_deep}"

    def _light_levels(self) -> str:
        """HDR10's two records, as x265 takes them."""
        text = ""
        if display := self.side_data.get("MASTERING_DISPLAY_METADATA"):
            *terms, has_colours, has_light = struct.unpack("22i", display)
            if has_colours and has_light:
                ratios = [a / b for a, b in zip(terms[::2], terms[1::2], strict=True)]
                rx, ry, gx, gy, bx, by, wx, wy = (round(x * 50_000) for x in ratios[:8])
                darkest, brightest = (round(x * 10_000) for x in ratios[8:])
                text += f":master-display=G({gx},{gy})B({bx},{by})R({rx},{ry})WP({wx},{wy})"
                text += f"L({brightest},{darkest})"
        if levels := self.side_data.get("CONTENT_LIGHT_LEVEL"):
            text += ":max-cll={},{}".format(*struct.unpack("2I", levels))
        return text
