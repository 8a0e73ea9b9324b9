"""Several tracks on one clock, added up."""

from collections.abc import Iterator, Sequence

import numpy as np

from earmark.arrays import Floats
from earmark.audio.downmix import Downmixer
from earmark.audio.repairs import ReportRepair
from earmark.clock import SAMPLE_RATE

_BLOCK = 8 * SAMPLE_RATE


def mixed(tracks: Sequence[Iterator[Floats]], report: ReportRepair) -> Iterator[Floats]:
    """Each track gives 16 kHz mono from 0:00. The mix lasts as long as the longest.

    It is a sum, so a silent track makes the others no quieter.
    """
    # Broadcasters store each channel as a track, so tracks can cancel as channels do.
    downmixer = Downmixer(SAMPLE_RATE, len(tracks), report)
    rests = [np.zeros(0, np.float32)] * len(tracks)
    longest = _BLOCK
    while longest == _BLOCK:
        rows, longest = np.zeros((len(tracks), _BLOCK), np.float32), 0
        for number, track in enumerate(tracks):
            filled, rests[number] = _fill(rows[number], rests[number], track)
            longest = max(longest, filled)
        yield downmixer.push(rows[:, :longest]) * np.float32(len(tracks))
    yield downmixer.finish() * np.float32(len(tracks))


def _fill(row: Floats, rest: Floats, blocks: Iterator[Floats]) -> tuple[int, Floats]:
    """How much of the row was filled, and what is left of the last block."""
    filled = 0
    while True:
        taken = min(len(rest), len(row) - filled)
        row[filled : filled + taken] = rest[:taken]
        filled += taken
        if filled == len(row) or (block := next(blocks, None)) is None:
            return filled, rest[taken:]
        rest = block
