"""When the cues for sounds are shown: in the pauses between the given cues."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from earmark.captions.words import Words, is_dialogue
from earmark.intervals import Interval, bridged, overlap, union, within, without
from earmark.results import Segment

# The usual limits of broadcasters' guides. The margin is two frames, so that a change is seen.
_SHORTEST_S, _LONGEST_S, _MARGIN_S = 1.0, 7.0, 0.084
_CHARACTERS_PER_S = 15
# A sound that pauses for less than this is still the same sound.
_SAME_SOUND_S = 2.0
_SAME_PLACE_S = 0.25


@dataclass(frozen=True)
class GivenCue:
    times: Interval
    text: str  # without markup


@dataclass(frozen=True)
class _Sound:
    times: Interval
    label: str
    text: str


@dataclass
class NewCue:
    start: float
    end: float
    sounds: list[_Sound]

    @property
    def lines(self) -> list[str]:
        return list(dict.fromkeys(sound.text for sound in self.sounds))


def new_cues(
    segments: Iterable[Segment], given: Sequence[GivenCue], words: Words, extent: Interval
) -> list[NewCue]:
    """One for each sound that has none yet, and that is heard in a pause long enough for it."""
    sounds = _sounds(segments, words)
    dialogue, asides = list[GivenCue](), list[GivenCue]()
    for cue in given:
        (dialogue if is_dialogue(cue.text) else asides).append(cue)
    named = {
        label: _taken(cue for cue in given if words.names(label, cue.text))
        for label in {sound.label for sound in sounds}
    }
    told = {sound for sound in sounds if without(sound.times, named[sound.label]) != [sound.times]}
    # An earlier run in another language is known by where it put its cues.
    starts = sorted(cue.times[0] for cue in asides)
    for planned in _placed(sounds, _taken(dialogue), extent):
        index = bisect_left(starts, planned.start - _SAME_PLACE_S)
        if index < len(starts) and starts[index] <= planned.start + _SAME_PLACE_S:
            told.update(planned.sounds)
    return _placed([sound for sound in sounds if sound not in told], _taken(given), extent)


def _sounds(segments: Iterable[Segment], words: Words) -> list[_Sound]:
    by_label = defaultdict(list)
    for segment in segments:
        by_label[segment.label].append((segment.start, segment.end))
    return [
        _Sound(times, label, text)
        for label, spans in by_label.items()
        if (text := words.cue_for(label))
        for times in bridged(spans, _SAME_SOUND_S)
    ]


def _taken(cues: Iterable[GivenCue]) -> list[Interval]:
    return union((min(cue.times) - _MARGIN_S, max(cue.times) + _MARGIN_S) for cue in cues)


def _reading_s(lines: Iterable[str]) -> float:
    return max(_SHORTEST_S, sum(map(len, lines)) / _CHARACTERS_PER_S)


def _placed(sounds: Iterable[_Sound], taken: Sequence[Interval], extent: Interval) -> list[NewCue]:
    alone = (cue for sound in sounds if (cue := _first_place(sound, taken, extent)))
    cues: list[NewCue] = []
    for cue in sorted(alone, key=lambda cue: (cue.start, cue.lines)):
        if cues and cue.start - _MARGIN_S < (last := cues[-1]).end:
            # Too soon to take the other's place, it becomes the second line.
            if cue.start - _MARGIN_S - last.start < _reading_s(last.lines):
                last.end, last.sounds = max(last.end, cue.end), last.sounds + cue.sounds
                continue
            last.end = cue.start - _MARGIN_S
        cues.append(cue)
    return cues


def _first_place(sound: _Sound, taken: Sequence[Interval], extent: Interval) -> NewCue | None:
    (start, end), needed_s = sound.times, _reading_s([sound.text])
    for pause in within(without((start - needed_s, end + needed_s), taken), extent):
        if pause[1] - pause[0] >= needed_s and overlap(pause, sound.times) > _SAME_PLACE_S / 2:
            first = max(pause[0], min(start, pause[1] - needed_s))
            last = min(pause[1], max(end, first + needed_s), first + _LONGEST_S)
            return NewCue(first, last, [sound])
    return None
