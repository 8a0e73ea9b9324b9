"""Sound at another rate, with fewer channels, or mixed from several tracks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import av
import numpy as np
import soxr

from earmark.arrays import Floats
from earmark.audio.converter import to_unit_floats
from earmark.audio.downmix import Downmixer
from earmark.cutting.sound import Sound, positioned

_LEFT = ("FL", "FLC", "BL", "SL", "WL", "TFL", "TBL")
_RIGHT = ("FR", "FRC", "BR", "SR", "WR", "TFR", "TBR")


def converted(
    sounds: Sequence[Sound], *, rate: int, channels: int, channel: int | None = None
) -> Sound:
    """Several sounds must all begin at 0:00. For one channel, `channel` replaces the mix."""
    first = sounds[0]
    is_same_layout = channels == first.layout.nb_channels
    if len(sounds) == 1 and is_same_layout and rate == first.rate:
        return first

    def blocks() -> Iterator[tuple[int, Floats]]:
        opening = [next(sound.blocks) for sound in sounds]
        tracks = []
        for sound, block in zip(sounds, opening, strict=True):
            floats = (to_unit_floats(samples)[0] for _, samples in chain([block], sound.blocks))
            folded = _folded(floats, sound, channels, channel)
            tracks.append(_resampled(folded, sound.rate, rate, channels))
        yield from positioned(_mean(tracks), round(opening[0][0] * rate / first.rate))

    layout = first.layout if is_same_layout else av.AudioLayout(f"{channels}c")
    return replace(first, rate=rate, layout=layout, format=av.AudioFormat("fltp"), blocks=blocks())


def _folded(
    blocks: Iterator[Floats], sound: Sound, channels: int, channel: int | None
) -> Iterator[Floats]:
    """As they are, or as one or two channels."""
    count = sound.layout.nb_channels
    if channels == 1 and channel is not None:
        chosen = np.eye(1, count, channel, np.float32)
        yield from (chosen @ samples for samples in blocks)
    elif channels == count:
        yield from blocks
    elif channels == 1:
        downmixer = Downmixer(sound.rate, count, lambda *_: None)
        yield from (downmixer.push(samples)[None] for samples in blocks)
        yield downmixer.finish()[None]
    else:
        weights = _stereo_weights(sound.layout)
        yield from (weights @ samples for samples in blocks)


def _stereo_weights(layout: av.AudioLayout) -> Floats:
    """(2, channels). Unlike FFmpeg's, they keep the subwoofer's channel: it may be a microphone."""
    sides = [
        (1, 0) if c.name in _LEFT else (0, 1) if c.name in _RIGHT else (0.5**0.5, 0.5**0.5)
        for c in layout.channels
    ]
    weights = np.array(sides, np.float32).T
    return np.asarray(weights / weights.sum(axis=1).max(), np.float32)


def _resampled(blocks: Iterator[Floats], old: int, new: int, channels: int) -> Iterator[Floats]:
    if old == new:
        yield from blocks
        return
    stream = soxr.ResampleStream(old, new, channels)
    for samples in blocks:
        # A low rate would otherwise swell one block many times over.
        for at in range(0, samples.shape[1], old):
            yield stream.resample_chunk(np.ascontiguousarray(samples[:, at : at + old].T)).T
    yield stream.resample_chunk(np.zeros((0, channels), np.float32), last=True).T


def _mean(tracks: Sequence[Iterator[Floats]]) -> Iterator[Floats]:
    """It lasts as long as the longest. A sum could clip."""
    filled = [(samples for samples in track if samples.size) for track in tracks]
    rests = [(track, rest) for track in filled if (rest := next(track, None)) is not None]
    while rests:
        length = min(rest.shape[1] for _, rest in rests)
        yield np.sum([rest[:, :length] for _, rest in rests], axis=0) / np.float32(len(tracks))
        left = [(t, r[:, length:] if r.shape[1] > length else next(t, None)) for t, r in rests]
        rests = [(track, rest) for track, rest in left if rest is not None]
