"""The record of what decoding skipped or repaired."""

import math
from collections.abc import Callable

from earmark.results import Notice

# Takes a repair's code, and its time in seconds.
ReportRepair = Callable[[str, float], None]

_DETAILS = {
    "damaged_packets": "Damaged audio was skipped, and silence keeps its place",
    "damaged_container": "The file is damaged or cut short, and what was readable was analysed",
    "wrong_length": "The header gives too short a length, and the sound after it was read too",
    "timestamp_gap": "A gap in the timestamps was filled with silence",
    "timestamp_jump": (
        "The timestamps jump backwards or too far to fill, so later times count on without the jump"
    ),
    "format_change": "The sample rate or the channels change, and each part was converted",
    "inverted_channel": "A channel has inverted polarity, and was flipped before mixing to mono",
    "invalid_samples": "Samples that are NaN, infinite or far out of range became silence",
    "missing_channel": "Part of the track lacks the chosen channel, and silence keeps its place",
}


class Repairs:
    """Keeps one entry per kind, so that a badly damaged file still gives a short reply.

    The notices end at `until_s` and go by time, however far ahead the decoder was.
    """

    def __init__(self, until_s: float = math.inf) -> None:
        self._until_s = until_s
        self._first_s: dict[str, float] = {}

    def add(self, code: str, at_s: float) -> None:
        if at_s <= self._until_s:
            self._first_s.setdefault(code, at_s)

    def notices(self) -> list[Notice]:
        return [
            Notice(code=code, detail=f"{_DETAILS[code]} (first near {at_s:.1f} s).")
            for at_s, code in sorted((at_s, code) for code, at_s in self._first_s.items())
        ]
