"""Sources whose every sample is known, and a plain reader for what was cut from them."""

import io
from fractions import Fraction

import av
import numpy as np

from earmark import Segment
from earmark.cutting.sound_feed import FADE_S
from support.media import RATE, clip

SPANS = [(0.123456, 0.5), (0.75, 1.500011)]


def noise(seconds, rate=44_100, channels=2, seed=0):
    """No two stretches are alike, so a shift by one sample shows."""
    return np.random.default_rng(seed).uniform(-0.5, 0.5, (channels, round(seconds * rate)))


def loud(name, seconds):
    samples = np.resize(clip(name), round(seconds * RATE))
    return 0.5 * samples / np.abs(samples).max()


def concert():
    """Three songs of 12 s, with 2.5 s of applause between them."""
    song, applause = loud("music-reno_project-system", 12), loud("applause-libreoffice", 2.5)
    return np.concatenate([song, applause, song, applause, song])


def written(samples, muxer, codec, rate=44_100, *, sample_format=None, prepare=None, **options):
    """`prepare(container)` may add tags, and return packets to write first."""
    file = io.BytesIO()
    layout = f"{len(samples)}c" if len(samples) <= 8 else f"{len(samples)} channels"
    with av.open(file, "w", muxer) as container:
        stream = container.add_stream(codec, rate, {"strict": "-2", **options}, layout=layout)
        if sample_format:
            stream.format = sample_format
        container.mux(prepare(container) or [] if prepare else [])
        frame = av.AudioFrame.from_ndarray(samples.T.reshape(1, -1).astype("f8"), "dbl", layout)
        frame.sample_rate, frame.pts, frame.time_base = rate, 0, Fraction(1, rate)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def read(source, track=0):
    """Samples as (channels, samples) with full scale at 1, their rate, and the codec."""
    with av.open(io.BytesIO(source) if isinstance(source, bytes) else str(source)) as container:
        stream = container.streams.audio[track]
        to_doubles = av.AudioResampler("dbl")
        frames = [out for frame in container.decode(stream) for out in to_doubles.resample(frame)]
        samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
        codec = stream.codec_context.codec.canonical_name
        return samples.reshape(-1, stream.channels).T, stream.rate, codec


def segments(*spans):
    return [Segment(label=x, start=start, end=end, confidence=1) for x, start, end in spans]


def label_track(*spans):
    return "".join(f"{start}\t{end}\t{label}\n" for label, start, end in spans)


def source_spans(cut):
    """For each file, the (start, end) of its pieces in the source."""
    return [[(p.source_start, p.source_end) for p in file.pieces] for file in cut.files]


def assert_is_joined(found, source, rate, spans, tolerance=0):
    """Sample for sample, apart from the fades beside each join."""
    pieces = [source[:, round(start * rate) : round(end * rate)] for start, end in spans]
    expected = np.concatenate(pieces, axis=1)
    assert found.shape == expected.shape
    unfaded, fade = np.ones(expected.shape[1], bool), round(FADE_S * rate)
    for join in np.cumsum([piece.shape[1] for piece in pieces[:-1]], dtype=int):
        unfaded[join - fade : join + fade] = False
    assert np.abs(found - expected)[:, unfaded].max() <= tolerance
