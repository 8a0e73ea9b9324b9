"""The page's downloads follow the user's corrections."""

import numpy as np
import pytest

from support.alignment import position_s
from support.media import RATE, decode, encode, programme

pytestmark = pytest.mark.slow


def downloaded_sound(page):
    name, content = page.downloaded()
    return name, decode(content)[0]


def test_a_corrected_segment_downloads_as_audio(result):
    result.drag("laughter", 3, 5)
    ((start_s, end_s),) = result.spans("laughter")
    result.click("#download-segment", "the laughter at")
    name, samples = downloaded_sound(result)
    assert name == f"talk-laughter-{start_s:.1f}s.wav"
    assert position_s(samples, programme()) == pytest.approx(start_s, abs=0.001)
    assert len(samples) / RATE == pytest.approx(end_s - start_s, abs=0.001)


def test_a_label_is_kept_or_removed_as_it_was_corrected(result):
    result.drag("music", 1, 9)
    lengths = {label: sum(np.diff(result.spans(label)).ravel()) for label in ("speech", "music")}
    result.set("#cut-label", "music")
    result.click("#download-cut")
    assert len(downloaded_sound(result)[1]) / RATE == pytest.approx(lengths["music"], abs=0.1)
    result.set("#cut", "remove")
    result.click("#download-cut")
    left_s = 20 - lengths["music"] + lengths["speech"]
    assert len(downloaded_sound(result)[1]) / RATE == pytest.approx(left_s, abs=0.1)


def test_a_cut_that_matches_nothing_says_so_until_the_next_download(result):
    result.set("#cut-label", "applause")
    result.click("#download-cut")
    result.find("#error", "applause")
    result.click("#download")
    result.downloaded()
    assert not result.all("#error")


def test_markers_carry_the_corrections_on_the_chosen_timecode(page):
    page.analyse("film.mkv", encode(programme(), format="matroska", codec="flac", video=True))
    page.drag("laughter", 12.5, 14)
    page.set("#format", "edl")
    page.find("#frame-rate", "25, as the video")
    page.set("#frame-rate", "29.97")
    page.type("#timecode", "10:00:00;00")
    page.click("#download")
    name, content = page.downloaded()
    assert name == "film.edl"
    assert b"laughter" in content
    assert b"10:00:12;" in content
