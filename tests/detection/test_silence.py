import numpy as np
import pytest

from earmark import Detector, cut, detect
from earmark.errors import InvalidOptionError
from support.cuts import read
from support.media import LABELS, RATE, tone, wav


def at_level(seconds, decibels):
    sound = tone(seconds)
    return sound / np.sqrt(np.mean(sound**2)) * 10 ** (decibels / 20)


# Dead air with an offset, a hum at -45 dB, and a pause that is too short to count.
SOUND = np.concatenate(
    [
        at_level(2, -20),
        np.full(3 * RATE, 0.05),
        at_level(1, -20),
        at_level(2, -45),
        at_level(1, -20),
        np.zeros(RATE // 2),
        at_level(1, -20),
        np.zeros(2 * RATE),
    ]
).astype(np.float32)
DEAD, HUM, END = (2, 5), (6, 8), (10.5, 12.5)


def silences(**options):
    found = detect(SOUND, sample_rate=RATE, model="tcn", **{"label": "silence"} | options)
    return np.array([(s.start, s.end) for s in found.segments if s.label == "silence"])


def test_a_result_holds_silence_only_if_it_is_asked_for():
    assert list(detect(SOUND, sample_rate=RATE, model="tcn").results[0].totals) == LABELS
    assert silences() == pytest.approx(np.array([DEAD, END]), abs=0.1)


@pytest.mark.parametrize(
    "threshold", [{"silence": -40}, "Silence: -40 dBFS", "-40dB", {"silence": 0.4}, 0.4]
)
def test_its_threshold_is_a_level(threshold):
    assert silences(threshold=threshold) == pytest.approx(np.array([DEAD, HUM, END]), abs=0.1)


def test_a_threshold_for_all_labels_does_not_make_quiet_sound_silence():
    assert len(silences(label=["music", "silence"], threshold=0.1)) == 2


@pytest.mark.parametrize("threshold", ["silence:-200", "music:-40", "-40"])
def test_a_level_is_refused_where_it_means_nothing(threshold):
    with pytest.raises(InvalidOptionError, match="Give a"):
        silences(threshold=threshold)


def test_its_scores_give_the_level():
    found = detect(SOUND, sample_rate=RATE, model="gmm", label=["silence", "music"], scores=True)
    scores = found.results[0].scores.values
    assert len(scores["silence"]) == len(scores["music"])
    assert [scores["silence"][n] for n in (10, 70)] == pytest.approx([0.2, 0.45], abs=0.011)


def test_a_stream_finds_the_silence_of_the_file():
    detector = Detector(model="tcn", label="silence")
    events = detector.stream(np.array_split(SOUND, 37), sample_rate=RATE)
    assert [[e.start, e.end] for e in events if hasattr(e, "end")] == silences().tolist()


def test_silence_can_be_cut_out(tmp_path):
    (source := tmp_path / "log.wav").write_bytes(wav(SOUND))
    cut(source, tmp_path / "out", remove="silence", format="wav")
    assert read(tmp_path / "out" / "log-without-silence.wav")[0].size / RATE == pytest.approx(
        7.5, abs=0.3
    )
