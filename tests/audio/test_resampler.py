"""Any rate becomes 16 kHz, true in the bands that the models hear."""

import numpy as np
import pytest

from earmark.audio.resampler import Resampler
from support.media import RATE, tone

RATES = [16_100, 22_050, 24_000, 32_000, 44_100, 48_000, 96_000, 192_000]


def whole(samples, rate):
    return Resampler(rate).convert(samples, last=True)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("hz", [60, 1000, 6700])
def test_a_tone_keeps_its_level_and_its_time(rate, hz):
    np.testing.assert_allclose(
        whole(tone(1.3, hz, rate), rate)[100:-100], tone(1.3, hz)[100:-100], atol=1e-3
    )


@pytest.mark.parametrize("rate", [rate for rate in RATES if rate > 20_000])
def test_what_lies_too_high_does_not_fold_into_the_mel_bands(rate):
    for hz in np.linspace(8700, 0.49 * rate, 9):
        assert np.abs(whole(tone(0.1, hz, rate), rate)[200:-200]).max() < 0.5e-3


@pytest.mark.parametrize("rate", RATES)
def test_the_pieces_change_no_bit(rate):
    random = np.random.default_rng(rate)
    samples, resampler = random.normal(0, 0.1, 3 * rate + 77).astype("f4"), Resampler(rate)
    cuts = np.sort([0, 1, 2, rate, rate, *random.integers(0, len(samples), 12)])
    pieces = [resampler.convert(piece) for piece in np.split(samples, cuts)]
    pieces.append(resampler.convert(samples[:0], last=True))
    np.testing.assert_array_equal(np.concatenate(pieces), whole(samples, rate))


@pytest.mark.parametrize("count", [0, 1, 2, 440, 441, 22_000, 22_050, 44_101])
def test_the_length_stays(count):
    assert len(whole(np.ones(count, "f4"), 44_100)) == round(count * RATE / 44_100)


def test_a_stream_is_held_back_for_no_more_than_twelve_milliseconds():
    resampler = Resampler(48_000)
    given = np.cumsum([len(resampler.convert(np.ones(384, "f4"))) for _ in range(200)])
    assert (128 * np.arange(1, 201) - given).max() <= 0.012 * RATE
