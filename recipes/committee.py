"""Labels for recordings that have none, from what the teachers agree on.

A label is present where its teachers clearly hear it, absent where they clearly do not, and
unsure in between. The kind of recording settles what YAMNet is known to get wrong.
"""

from collections.abc import Iterator

import numpy as np

from earmark_training.corpus import Span
from recipes.teachers import Hearing, around

# Under the first score YAMNet hears none of the label, and over the second it clearly does.
REACTIONS = {"applause": (0.01, 0.4), "laughter": (0.002, 0.2)}
TALK = {"acted-emotion", "sitcom", "lecture", "stand-up"}
# YAMNet hears laughter in screams, barks and sobs, and these kinds hold no real laughs.
SERIOUS = {"acted-emotion", "scream", "amateur-music", "song", "crying"}
# And it misses laughter under a voice, which these kinds are full of.
MERRY = {"sitcom", "stand-up", "children"}


def spans_of(kind: str, heard: Hearing) -> Iterator[Span]:
    yield from _speech(kind, heard)
    music = heard.label("music")
    if kind in ("amateur-music", "song"):
        yield Span("music", 0, heard.seconds, sure=music.mean() > 0.2)
    elif kind not in ("acted-emotion", "scream", "bells", "horn", "siren") and music.mean() > 0.12:
        yield Span("music", 0, heard.seconds, sure=False)
    elif kind in TALK:
        yield from around(heard.times[music > 0.3], 1.5, "music", sure=False)
    for label, (faint, clear) in REACTIONS.items() if kind not in SERIOUS else ():
        scores = heard.label(label)
        if label == "laughter" and kind in MERRY:
            yield Span(label, 0, heard.seconds, sure=False)
        else:
            times = heard.times[scores > (faint if kind in TALK else 0.1)]
            yield from around(times, 1.0, label, sure=False)
        if kind in TALK:
            yield from around(heard.times[scores > clear], 0.3, label, sure=True)


def _speech(kind: str, heard: Hearing) -> Iterator[Span]:
    """Silero knows when speech starts and ends, and YAMNet knows it when it is shouted."""
    if kind == "song":
        return
    if kind in ("children", "scream"):
        # Calls and shrieks lie somewhere between talk and noise.
        yield Span("speech", 0, heard.seconds, sure=False)
        return
    yamnet = heard.label("speech")
    if kind not in TALK:
        yield from around(heard.times[yamnet > 0.4], 0.7, "speech", sure=False)
        return
    times, silero = heard.silero()
    both = np.interp(times, heard.times, yamnet)
    agreed = (silero > 0.5) & (both > 0.2) | (silero > 0.1) & (both > 0.9)
    yield from around(times[agreed], 0.08, "speech", sure=True)
    yield from around(times[(silero > 0.3) | (both > 0.5)], 0.15, "speech", sure=False)
