import numpy as np
import pytest

from earmark_training.corpus import Span, read_corpus
from earmark_training.corpus.decoding import store_clips
from earmark_training.scenes.composer import Composer
from earmark_training.scenes.mixer import ABSENT, PRESENT, UNSURE, Mixer
from earmark_training.scenes.sound import Sound
from earmark_training.scenes.voices import hesitation
from recipes.corpus_writer import CorpusWriter
from recipes.generated import SOUNDS
from support.corpora import write_classes
from support.media import RATE, tone


def test_a_scenes_truth_follows_its_sounds_and_doubts_the_inaudible():
    mixer, beep = Mixer(), tone(3) * 2
    mixer.place(
        Sound(beep, (Span("a", 0, 3), Span("b", 1, 2, sure=False)), ""),
        at_s=1,
        level_db=0,
        far=False,
    )
    mixer.place(Sound(beep, (Span("c", 0, 3),), ""), at_s=2.5, level_db=-40, far=True)
    truth = mixer.truth(["a", "b", "c"])
    assert [truth[int(t / 0.096)].tolist() for t in (0.5, 1.5, 2.8, 5)] == [
        [ABSENT, ABSENT, ABSENT],
        [PRESENT, ABSENT, ABSENT],
        [PRESENT, UNSURE, UNSURE],
        [ABSENT, ABSENT, PRESENT],
    ]


@pytest.mark.parametrize(("cover_s", "expected"), [(0.7, PRESENT), (1, UNSURE)])
def test_quiet_music_counts_only_where_what_covers_it_has_pauses(cover_s, expected):
    mixer = Mixer()
    mixer.place(Sound(tone(9), (Span("music", 0, 9),), ""), at_s=0, level_db=-22, far=False)
    for at_s in range(9):
        mixer.place(Sound(tone(cover_s), (), ""), at_s=at_s, level_db=0, far=False)
    assert set(mixer.truth(["music"])[20:70, 0]) == {expected}


@pytest.mark.parametrize(("pause_s", "expected"), [(0.3, PRESENT), (0.8, UNSURE), (1.3, ABSENT)])
def test_a_short_pause_belongs_to_the_sound_and_a_longer_one_is_doubted(pause_s, expected):
    mixer = Mixer()
    for at_s in (2, 4 + pause_s):
        mixer.place(Sound(tone(2), (Span("a", 0, 2),), ""), at_s=at_s, level_db=0, far=False)
    assert mixer.truth(["a"])[int((4 + pause_s / 2) / 0.096), 0] == expected


@pytest.mark.parametrize("pitch_hz", [110, 240])
def test_a_hesitation_is_speech_at_or_just_under_the_talkers_pitch(pitch_hz):
    sawtooth = (np.arange(RATE) * pitch_hz / RATE % 1 - 0.5).astype("f4")
    for seed in range(5):
        filler = hesitation(Sound(sawtooth, (), ""), np.random.default_rng(seed))
        assert filler.spans == (Span("speech", 0, filler.seconds),)
        middle = filler.samples[len(filler.samples) // 2 - 400 :][:800]
        likeness = np.correlate(middle, middle, "full")[799:]
        shortest = RATE // 350
        found_hz = RATE / (shortest + likeness[shortest:].argmax())
        assert 0.6 < found_hz / pitch_hz < 1.1


def test_generated_sounds_are_written_as_a_corpus_in_which_only_laughs_are_laughter(tmp_path):
    corpus, rng = CorpusWriter(tmp_path), np.random.default_rng(0)
    for kind, label, generate, _ in SOUNDS:
        samples = generate(rng)
        assert np.isfinite(samples).all()
        assert 0.1 < len(samples) / RATE < 12
        corpus.add(samples, label=label, kind=kind, group=kind, dataset="generated", source=kind)
    corpus.finish()
    clips = read_corpus(tmp_path)
    assert len(clips) == len(SOUNDS)
    assert {c.kind: set(c.labels) for c in clips if c.labels} == {
        "generated-laugh": {"laughter"},
        "generated-flowing-laugh": {"laughter"},
        "generated-audience-laugh": {"laughter"},
        "generated-applause": {"applause"},
        "generated-singing": {"music"},
    }


def test_two_kinds_of_event_are_often_heard_at_once(tmp_path):
    classes = {"applause": [tone(6, 300)] * 3, "laughter": [tone(6, 900)] * 3}
    clips = read_corpus(write_classes(tmp_path / "corpus", classes))
    composer = Composer(store_clips(clips, tmp_path, jobs=1), list(classes))
    present = np.concatenate(
        [
            composer.compose(rng, overlaps=True).truth == PRESENT
            for rng in map(np.random.default_rng, range(30))
        ]
    )
    assert present.all(axis=1).sum() > 0.1 * present.any(axis=1).sum()
