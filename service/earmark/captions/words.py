"""What a cue for a sound says, and how such a cue is known among the given ones."""

import re
from collections.abc import Iterable, Mapping, Sequence

from earmark.detection.plan import find_name
from earmark.errors import InvalidOptionError
from earmark.exports.text import one_line

# A line of subtitles holds no more.
_MOST_CHARACTERS = 42
_UNCAPTIONED = ("speech", "silence")
# How people who write captions put it.
_STEMS = {
    "music": ("\u266a", "\u266b"),
    "applause": ("applau", "clap", "handclap"),
    "laughter": ("laugh", "chuckl", "giggl"),
}
_USUAL_LABELS = ("speech", *_STEMS)
_STEMS |= {
    "aircraft": ("plane", "jet"),
    "alarm": ("beep", "buzzer"),
    "bell": ("chim", "toll", "doorbell"),
    "bird": ("chirp", "tweet"),
    "burp": ("belch",),
    "cat": ("meow", "miaow", "purr"),
    "cheering": ("cheer",),
    "chime": ("chim",),
    "clock": ("tick",),
    "crying": ("cries", "sob", "weep", "wail"),
    "dog": ("bark", "howl", "growl"),
    "engine": ("motor", "revs", "revving"),
    "fireworks": ("firework", "firecracker"),
    "footsteps": ("footstep",),
    "frog": ("croak",),
    "glass": ("shatter",),
    "gunshot": ("gun", "shot"),
    "horn": ("honk",),
    "insect": ("buzzing", "cricket"),
    "livestock": ("mooing", "moos", "bleat", "cattle", "sheep"),
    "rooster": ("cock", "crowing", "crows"),
    "scream": ("shriek",),
    "singing": ("sings", "\u266a", "\u266b"),
    "sneeze": ("sneez",),
    "snoring": ("snor",),
    "telephone": ("phone", "ringtone"),
    "toilet": ("flush",),
    "typing": ("keyboard",),
    "zipper": ("zip",),
}
# So short a word counts only where a word begins: a train is no rain.
_SHORT_WORD = re.compile("[a-z]{1,4}")
_ASIDE = re.compile(
    r"[\[(\uff08\uff3b\u3010][^\[\]()]{0,200}?[\])\uff09\uff3d\u3011]|[\u266a\u266b]"
)


class Words:
    """`given` maps labels to other words, or lists them as `music:Musik`."""

    def __init__(self, given: Mapping[str, str] | Iterable[str], labels: Iterable[str]) -> None:
        known = list(dict.fromkeys([*_USUAL_LABELS, *labels]))
        if isinstance(given, Mapping):
            given = [f"{label}:{words}" for label, words in given.items()]
        texts = [given] if isinstance(given, str) else given
        self._given = dict(_parse(str(text), known) for text in texts)

    def cue_for(self, label: str) -> str | None:
        if label in self._given:
            return self._given[label]
        return None if label in _UNCAPTIONED else f"[{one_line(label)[:_MOST_CHARACTERS]}]"

    def names(self, label: str, text: str) -> bool:
        """Whether a cue's plain text tells of this sound."""
        text, own = text.casefold(), (self.cue_for(label) or "").casefold()
        asides = " ".join(_ASIDE.findall(text))
        words = (label.casefold(), own.strip("[]()") or own, *_STEMS.get(label, ()))
        return own in text.split("\n") or any(_holds(asides, word) for word in words)


def _holds(text: str, word: str) -> bool:
    if _SHORT_WORD.fullmatch(word):
        return bool(re.search(f"(?<![a-z]){word}", text))
    return word in text


def is_dialogue(text: str) -> bool:
    """Whether a cue's plain text has words outside of brackets."""
    return any(map(str.isalnum, _ASIDE.sub("", text)))


def _parse(text: str, labels: Sequence[str]) -> tuple[str, str]:
    label, _, words = text.partition(":")
    words = one_line(words).strip()
    if not 0 < len(words) <= _MOST_CHARACTERS:
        raise InvalidOptionError(
            f"caption_text={text!r:.80} is not valid. Give a label and up to {_MOST_CHARACTERS} "
            "characters for it, as in music:Musik."
        )
    return find_name("label", label, labels), f"[{words}]" if words[0].isalnum() else words
