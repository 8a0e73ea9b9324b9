"""Broadcasts in which a jingle is aired, for search by example."""

from functools import cache

import numpy as np

from support.media import RATE, clip, encode, wav

JINGLE_S = 4
AIRINGS = [("monday.wav", 5.23), ("tuesday.mp3", 4.0), ("tuesday.mp3", 16.71)]


def part(name, seconds, start=0):
    samples = np.resize(clip(name)[round(start * RATE) :], round(seconds * RATE))
    return 0.5 * samples / np.abs(samples).max()


def jingle():
    return part("music-reno_project-system", JINGLE_S, start=1)


@cache
def broadcasts():
    """Monday has applause from 15.23 s to 23.23 s. Wednesday has other music, and no jingle."""
    monday = [
        part("speech-vm-opts", 5.23),
        jingle(),
        part("speech-demo-thanks", 6),
        part("applause-gcompris", 8),
        part("speech-conf-invalid", 6),
    ]
    tuesday = [
        part("speech-confbridge-pin", 4),
        0.2 * jingle(),
        part("speech-queue-youarenext", 8.71),
        jingle(),
    ]
    wednesday = [part("speech-dir-usingkeypad", 7), part("music-macroform-cold_day", 8)]
    return {
        "monday.wav": wav(np.concatenate(monday)),
        "tuesday.mp3": encode(np.concatenate(tuesday), format="mp3", codec="libmp3lame"),
        "wednesday.wav": wav(np.concatenate(wednesday)),
    }


def assert_airings(hits, expected=AIRINGS):
    found = sorted((dict(hit)["name"], dict(hit)["start"]) for hit in hits)
    assert [name for name, _ in found] == [name for name, _ in expected]
    np.testing.assert_allclose([x for _, x in found], [x for _, x in expected], atol=0.15)
