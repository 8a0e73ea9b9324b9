import io
from fractions import Fraction

import av
import numpy as np
import pytest

from support.media import RATE, audio_packets, decode, tone

JITTER = np.random.default_rng(0).uniform(-0.002, 0.002, 91)


def video(lengths_s, format, stated_rate):
    file, tick = io.BytesIO(), Fraction(1, 60_000)
    with av.open(file, "w", format) as container:
        picture = container.add_stream("mpeg4", stated_rate, width=32, height=32)
        picture.codec_context.time_base = tick
        sound = container.add_stream("aac", RATE, layout="mono")
        frame = av.VideoFrame(32, 32, "yuv420p")
        for start_s in np.cumsum([0, *lengths_s]):
            frame.pts, frame.time_base = round(start_s / tick), tick
            container.mux(picture.encode(frame))
        container.mux([*picture.encode(None), *audio_packets(sound, tone(1))])
    return file.getvalue()


@pytest.mark.parametrize("format", ["mov", "matroska"])
@pytest.mark.parametrize(
    ("lengths_s", "stated", "rate"),
    [
        ([1 / 30] * 60 + [1 / 24] * 5 + [1 / 30] * 30, 120, 30),
        ([1 / 30] * 22 + [1 / 24] * 125, 120, 30),
        ([1 / 60, 1 / 60, 1 / 30, 0.5] * 30, 120, 60),
        ([1 / 25] * 50 + [1 / 100] + [1 / 25] * 50, 100, 25),
        (np.diff(np.arange(91) / 25 + JITTER), 90, 25),
        ([1001 / 30_000] * 90, Fraction(30_000, 1001), 29.97),
        ([1 / 120] * 90, 120, 120),
        ([1 / 12.5] * 30, Fraction(25, 2), 12.5),
    ],
    ids=["slow-frames", "dim-light", "screen", "quick-frame", "jitter", "ntsc", "fast", "odd"],
)
def test_the_frame_rate_is_the_one_that_the_picture_keeps_to(format, lengths_s, stated, rate):
    assert decode(video(lengths_s, format, stated))[2].frame_rate == rate
