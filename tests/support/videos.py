"""Videos whose frames show their own number, over noise whose every moment can be found again."""

import io
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np

from support.cuts import noise

SOUND_RATE = 16_000
WIDTH, HEIGHT, BITS = 96, 32, 12


def numbered(number):
    stripes = np.repeat([40 + 170 * (number >> bit & 1) for bit in range(BITS)], WIDTH // BITS)
    planes = np.full((HEIGHT * 3 // 2, WIDTH), 128, "u1")
    planes[:HEIGHT] = stripes
    return av.VideoFrame.from_ndarray(planes, "yuv420p")


def number_of(frame):
    row = frame.to_ndarray(format="yuv420p")[frame.height // 2, 4 :: WIDTH // BITS]
    return sum(int(value > 128) << bit for bit, value in enumerate(row))


def steady(seconds, rate=25):
    return [Fraction(number) / rate for number in range(round(seconds * rate) + 1)]


def video(
    times,
    muxer="mp4",
    *,
    codec="libx264",
    sound="aac",
    tracks=1,
    rate=25,
    pix_fmt="yuv420p",
    options=None,
    prepare=None,
    shift=0,
):
    """Frame `n` is shown from `times[n]` to `times[n + 1]`. Track `n` is `sound_of(times, n)`.

    `prepare(container, picture)` may add to the header. `shift` moves every timestamp.
    """
    file = io.BytesIO()
    tick = 1 / Fraction(rate) if muxer == "avi" or codec.startswith("mpeg") else Fraction(1, 90_000)
    with av.open(file, "w", muxer) as container:
        size = {"width": WIDTH, "height": HEIGHT, "pix_fmt": pix_fmt, "time_base": tick}
        options = {"g": "25", "sc_threshold": "0"} | (options or {})
        picture = container.add_stream(codec, Fraction(rate), options, **size)
        streams = [container.add_stream(sound, SOUND_RATE, layout="mono") for _ in range(tracks)]
        for stream in streams:
            stream.bit_rate = 64_000
        if prepare:
            prepare(container, picture)
        container.start_encoding()
        packets, lengths = [], {}
        for number, (start, end) in enumerate(pairwise(times)):
            frame = numbered(number)
            frame.pts, frame.time_base = round((start + shift) / tick), tick
            lengths[frame.pts] = round((end - start) / tick)
            packets += picture.encode(frame)
        packets += picture.encode(None)
        for packet in packets:
            packet.duration = lengths[packet.pts]
        for number, stream in enumerate(streams):
            frame = av.AudioFrame.from_ndarray(sound_of(times, number)[None], "dbl", "mono")
            frame.sample_rate, frame.time_base = SOUND_RATE, Fraction(1, SOUND_RATE)
            frame.pts = shift * SOUND_RATE
            packets += [*stream.encode(frame), *stream.encode(None)]
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file.getvalue()


def sound_of(times, track=0):
    """Dull enough for a lossy encoder to keep its shape."""
    white = noise(float(times[-1]), SOUND_RATE, 1, seed=track)[0]
    return np.convolve(white, np.ones(4) / 4, "same")


def frames_in(path):
    """The time and the number of each."""
    with av.open(str(path)) as container:
        return [(frame.time, number_of(frame)) for frame in container.decode(video=0)]


def lags_s(path, times, track=0):
    """For frames all over the file, how far the sound that plays with each is from its own."""
    with av.open(str(path)) as container:
        to_doubles = av.AudioResampler("dbl", rate=SOUND_RATE)
        frames = list(container.decode(audio=track))
        start_s = frames[0].time
        heard = np.concatenate([x.to_ndarray()[0] for f in frames for x in to_doubles.resample(f)])
    reach, length = SOUND_RATE // 4, SOUND_RATE // 50
    source = np.pad(sound_of(times, track), reach)
    shown, lags = frames_in(path), []
    # Beside a join, copied packets may hold the sound of the other piece.
    inner = [
        b
        for a, b, *c in zip(shown, shown[1:], shown[2:], shown[3:], strict=False)
        if c[1][1] - a[1] == 3
    ]
    for time_s, number in inner[:: 1 + len(inner) // 100]:
        at = round((time_s - start_s) * SOUND_RATE)
        if at >= 0 and len(sample := heard[at : at + length]) == length:
            around = source[round(times[number] * SOUND_RATE) :][: 2 * reach + length]
            lags.append((np.correlate(around, sample).argmax() - reach) / SOUND_RATE)
    return np.array(lags)
