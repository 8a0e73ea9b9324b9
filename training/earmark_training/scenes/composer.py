"""Decides what happens in a scene.

"speech" comes in turns and "music" in passages and beds. Every other label is an event. Named
sounds have no part of their own: they come with the other sounds, and are only noted in the truth.
Levels are in dB against a typical foreground sound.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from earmark.arrays import Floats
from earmark_training.corpus import Span
from earmark_training.corpus.decoding import StoredClip
from earmark_training.scenes import delivery, synthetic, voices
from earmark_training.scenes.mixer import SCENE_SAMPLES, SCENE_SECONDS
from earmark_training.scenes.pool import Pool
from earmark_training.scenes.signals import between
from earmark_training.scenes.stage import Stage

_SPEECH, _MUSIC, _OTHER, _PAUSE = "speech", "music", "(other)", "(pause)"
_SHARES = {_SPEECH: 0.37, _MUSIC: 0.11, _OTHER: 0.23, _PAUSE: 0.06}
# These are also laid over other music, so that a loud voice alone does not mean speech.
_SUNG_KINDS = ("a-cappella", "singing", "generated-singing")
_MANNERS = (None, delivery.whispered, delivery.narrowed, delivery.strained)
_MANNER_SHARES = (0.79, 0.08, 0.07, 0.06)


@dataclass(frozen=True)
class Scene:
    samples: Floats
    truth: NDArray[np.int8]
    kinds: list[str]


class Composer:
    def __init__(
        self,
        clips: Sequence[StoredClip],
        labels: Sequence[str],
        *,
        sounds: Sequence[str] = (),
        events_share: float = 0.25,
    ) -> None:
        self.labels = tuple(labels)
        self._sounds = tuple(sounds)
        self._events_share = events_share
        clips = [stored for stored in clips if stored.length and stored.clip.weight]
        pools = {label: Pool([s for s in clips if label in s.clip.labels]) for label in labels}
        pools[_OTHER] = Pool([s for s in clips if not s.clip.labels.intersection(labels)])
        self._pools = {role: pool for role, pool in pools.items() if pool}
        self._singers = Pool([s for s in clips if s.clip.kind in _SUNG_KINDS])

    def compose(self, rng: Generator, *, overlaps: bool = False) -> Scene:
        """With `overlaps`, an event often has another in it, as applause has laughter."""
        take = _Take(self._pools, self._singers, rng, overlaps=overlaps)
        return take.perform(self.labels, self._sounds, self._events_share)


class _Take(Stage):
    """The making of one scene."""

    def __init__(
        self, pools: dict[str, Pool], singers: Pool, rng: Generator, *, overlaps: bool
    ) -> None:
        super().__init__(rng)
        self._pools = pools
        self._singers = singers
        self._overlaps = overlaps
        self._events = [role for role in pools if role not in _SHARES]

    def perform(self, labels: Sequence[str], sounds: Sequence[str], events_share: float) -> Scene:
        if sounds and _OTHER in self._pools and self._chance(0.16):
            self._effects()
        elif _OTHER in self._pools and self._chance(0.22):
            self._outdoors()
        else:
            self._programme(events_share)
        if self._chance(0.12):
            self._place(synthetic.rumble(self._rng, SCENE_SAMPLES), 0, self._rng.uniform(-15, 20))
        samples = self._record()
        return Scene(samples, self._mixer.truth([*labels, *sounds]), self._mixer.loudest_kinds())

    def _effects(self) -> None:
        """One sound after another, each in the clear, which is how their names are learnt."""
        rng, now_s = self._rng, 0.0
        self._floor_db = -rng.uniform(20, 70)
        while now_s < SCENE_SECONDS:
            sound = self._cut(self._pools[_OTHER].draw(rng), rng.uniform(2, 5), self._speed(0.2))
            now_s = self._place(sound, now_s, rng.normal(0, 3), far_share=self._far_share / 2)
            now_s += rng.uniform(0, 1) ** 2

    def _outdoors(self) -> None:
        """A field recording: noise throughout, and in it other sounds that are hardly louder."""
        rng = self._rng
        self._floor_db = -rng.uniform(3, 35)
        for _ in range(rng.integers(1, 3)):
            self._ambience(-rng.uniform(0, 14))
        now_s = rng.uniform(-2, 1)
        while now_s < SCENE_SECONDS:
            level_db, choice = rng.normal(1, 5), rng.random()
            if choice < 0.16 and _MUSIC in self._pools:
                now_s = self._passage(now_s, level_db + 3)
            elif choice < 0.26 and _SPEECH in self._pools:
                now_s = self._conversation(now_s, level_db)
            elif choice < 0.8:
                now_s = self._other(now_s, level_db)
            now_s += rng.uniform(0, 3)
        if _SPEECH in self._pools and self._chance(0.12):
            self._babble()

    def _programme(self, events_share: float) -> None:
        self._foreground(events_share)
        if _MUSIC in self._pools and self._chance(0.36):
            self._music_bed()
        if _OTHER in self._pools and self._chance(0.3):
            self._ambience(-self._rng.uniform(3, 32))
        if _SPEECH in self._pools and self._chance(0.04):
            self._babble()
        if _SPEECH in self._pools and self._chance(0.12):
            self._talk_next_door()
        if self._chance(0.3):
            self._small_noises()

    def _foreground(self, events_share: float) -> None:
        rng = self._rng
        roles = [*self._pools, _PAUSE]
        shares = [_SHARES.get(role) or events_share / len(self._events) for role in roles]
        # Most scenes lean to one or two roles, as real recordings do.
        mix = rng.dirichlet(2.5 * np.array(shares))
        now_s = rng.uniform(-2, 0.5)
        while now_s < SCENE_SECONDS:
            role = roles[rng.choice(len(roles), p=mix)]
            level_db = rng.normal(0, 4) - self._chance(0.12) * rng.uniform(5, 18)
            if role == _SPEECH:
                now_s = self._conversation(now_s, level_db)
            elif role == _MUSIC:
                now_s = self._passage(now_s, level_db)
            elif role == _OTHER:
                now_s = self._other(now_s, level_db)
            elif role == _PAUSE:
                now_s += rng.uniform(1, 8)
            else:
                now_s = self._outburst(role, now_s, level_db)
            now_s += rng.uniform(-0.5, 1.2)

    def _conversation(self, at_s: float, level_db: float) -> float:
        rng = self._rng
        seconds = rng.uniform(0.3, 1.2) if self._chance(0.2) else rng.uniform(1, 10)
        end_s = self._turn(at_s, seconds, level_db)
        if self._chance(0.15):
            self._turn(rng.uniform(at_s, end_s), rng.uniform(0.5, 5), level_db - rng.uniform(0, 12))
        if self._events and self._chance(0.22):
            reaction = self._events[rng.integers(len(self._events))]
            self._event(reaction, rng.uniform(at_s - 1, end_s), level_db + rng.uniform(-14, 4))
        return end_s

    def _turn(self, at_s: float, seconds: float, level_db: float) -> float:
        pool, rng = self._pools[_SPEECH], self._rng
        stored, speed, far = pool.draw(rng), self._speed(0.15), self._chance(self._far_share)
        end_s, hesitant = at_s + seconds, self._chance(0.3)
        manner = _MANNERS[rng.choice(len(_MANNERS), p=_MANNER_SHARES)]
        if manner is delivery.strained:
            speed *= rng.uniform(1, 1.3)
        while True:
            sound = self._cut(stored, max(end_s - at_s, 0.6), speed)
            if manner:
                sound = manner(sound, rng)
            elif hesitant and self._chance(0.6):
                filler = voices.hesitation(sound, rng)
                self._mixer.place(filler, at_s=at_s, level_db=level_db - rng.uniform(0, 9), far=far)
                at_s += filler.seconds + rng.uniform(0, 0.3)
            self._mixer.place(sound, at_s=at_s, level_db=level_db, far=far)
            at_s += sound.seconds
            if at_s > end_s - 0.5:
                return at_s
            at_s += rng.uniform(0.01, 0.3)
            stored = pool.same_group(stored, rng)

    def _passage(self, at_s: float, level_db: float) -> float:
        rng = self._rng
        sound = self._cut(self._pools[_MUSIC].draw(rng), rng.uniform(3, 18), self._speed(0.25))
        if _SPEECH in self._pools and self._chance(0.15):
            start_s = at_s + rng.uniform(0, sound.seconds)
            self._turn(start_s, rng.uniform(1, 6), level_db + rng.uniform(-2, 10))
        elif self._singers and self._chance(0.15):
            voice = self._cut(self._singers.draw(rng), sound.seconds, self._speed(0.25))
            start_s = at_s + rng.uniform(0, abs(sound.seconds - voice.seconds))
            self._place(voice, start_s, level_db + rng.uniform(-2, 10))
        fades = rng.uniform(0, 0.6, 2)
        return self._place(sound.faded(*fades), at_s, level_db, far_share=self._far_share * 0.6)

    def _outburst(self, label: str, at_s: float, level_db: float) -> float:
        end_s, rng = self._event(label, at_s, level_db), self._rng
        others = [other for other in self._events if other != label]
        if not (self._overlaps and others and self._chance(0.35)):
            return end_s
        other, start_s = others[rng.integers(len(others))], rng.uniform(at_s - 1, end_s - 1)
        return max(end_s, self._event(other, start_s, level_db + rng.uniform(-9, 9)))

    def _event(self, label: str, at_s: float, level_db: float) -> float:
        pool, rng = self._pools[label], self._rng
        seconds = rng.uniform(1.2, 9)
        # Layers turn single laughs or claps into a small crowd that no clip holds.
        layers = int(rng.integers(2, 7)) if self._chance(0.22) else 1
        ends = []
        for layer in range(layers):
            sound = self._cut(pool.draw(rng), seconds, self._speed(0.25), holding=label)
            start_s = at_s + (rng.uniform(0, 0.8) if layer else 0)
            lower_db = 5 * np.log10(layers) + (rng.uniform(0, 6) if layer else 0)
            sound = sound.faded(0.02, rng.uniform(0.02, 0.25) * sound.seconds)
            ends.append(self._place(sound, start_s, level_db - lower_db))
        return max(ends)

    def _other(self, at_s: float, level_db: float) -> float:
        pool, rng = self._pools[_OTHER], self._rng
        if self._chance(0.05):
            return self._place(synthetic.signal_tones(rng, rng.uniform(0.3, 9)), at_s, level_db)
        if self._chance(0.07):
            return self._place(synthetic.noise_swell(rng, rng.uniform(1, 9)), at_s, level_db)
        if self._chance(0.08):
            return self._place(voices.breath(rng), at_s, level_db)
        stored, seconds = pool.draw(rng), rng.uniform(1.2, 9)
        if _SPEECH in self._pools and self._chance(0.15):
            self._turn(at_s + rng.uniform(-1, 2), rng.uniform(1, 6), level_db + rng.uniform(-3, 12))
        if not any(span.label in self._pools for span in stored.clip.spans) and self._chance(0.2):
            # A hammer, a horn or a dog can keep time, and is no music or laughter for that.
            once = self._cut(stored, 4, self._speed(0.3))
            return self._place(once.repeated(between(rng, 0.15, 1.5), seconds), at_s, level_db)
        # Layered too, so that layering alone never marks an event.
        for _ in range(rng.integers(1, 5) if self._chance(0.15) else 0):
            layer = self._cut(pool.same_kind(stored, rng), seconds, self._speed(0.3))
            self._place(layer, at_s + rng.uniform(0, 0.8), level_db - rng.uniform(0, 8))
        return self._place(self._cut(stored, seconds, self._speed(0.3)), at_s, level_db)

    def _music_bed(self) -> None:
        rng = self._rng
        sound = self._cut(self._pools[_MUSIC].draw(rng), SCENE_SECONDS + 2, self._speed(0.25))
        at_s = -1 if self._chance(0.6) else rng.uniform(-8, 10)
        self._place(sound.faded(0.5, 0.5), at_s, -rng.uniform(5, 24), far_share=0.2)

    def _ambience(self, level_db: float) -> None:
        pool, rng = self._pools[_OTHER], self._rng
        stored, now_s = pool.draw(rng), -0.5
        while now_s < SCENE_SECONDS:
            sound = self._cut(stored, SCENE_SECONDS + 1, self._speed(0.3)).faded(0.3, 0.3)
            now_s = max(self._place(sound, now_s, level_db) - 0.3, now_s + rng.uniform(0.5, 3))
            stored = pool.same_kind(stored, rng)

    def _babble(self) -> None:
        """A murmuring crowd: no laughter, no music, and not clearly anyone's speech."""
        rng = self._rng
        level_db = -rng.uniform(12, 30)
        for _ in range(rng.integers(12, 30)):
            sound = self._cut(self._pools[_SPEECH].draw(rng), 8, self._speed(0.15))
            spans = tuple(Span(span.label, 0, sound.seconds, sure=False) for span in sound.spans)
            sound = replace(sound, spans=spans, kind="babble")
            self._place(sound, rng.uniform(-4, SCENE_SECONDS), level_db, far_share=0.8)

    def _talk_next_door(self) -> None:
        """Talk that is far under the foreground and barely over the floor is part of the room."""
        rng = self._rng
        level_db = -rng.uniform(24, 42)
        self._floor_db = level_db - rng.uniform(0, 14)
        for _ in range(rng.integers(1, 4)):
            sound = self._cut(self._pools[_SPEECH].draw(rng), rng.uniform(1, 7), self._speed(0.15))
            sound = replace(sound, spans=(), kind="babble")
            self._place(sound, rng.uniform(-2, SCENE_SECONDS - 1), level_db, far_share=1)

    def _small_noises(self) -> None:
        rng = self._rng
        for _ in range(rng.integers(1, 9)):
            if _OTHER in self._pools and self._chance(0.45):
                stored = self._pools[_OTHER].draw(rng)
                sound = self._cut(stored, rng.uniform(0.2, 1.2), self._speed(0.3)).faded(0.02, 0.1)
                level_db = -rng.uniform(3, 30)
            elif self._chance(0.3):
                sound, level_db = voices.breath(rng), -rng.uniform(5, 25)
            else:
                sound, level_db = synthetic.microphone_thump(rng), rng.uniform(-22, 18)
            self._place(sound, rng.uniform(0, SCENE_SECONDS), level_db)
