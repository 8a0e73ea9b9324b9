"""The page plays the sound that it shows. The samples are checked, and not the player's clock."""

import io
from functools import cache

import av
import numpy as np
import pytest
from selenium.webdriver import Keys

from support.alignment import position_s
from support.media import RATE, audio_packets, encode, programme, resampled, tone, wav

pytestmark = pytest.mark.slow

SPEECH = '.lane[aria-label="speech"] .segment'
FRAME_SAMPLES, ENCODER_DELAY = 576, 1105


def mp3_frames(samples, kbits, rate=RATE):
    with av.open(io.BytesIO(), "w", "mp3") as container:
        stream = container.add_stream("libmp3lame", rate, layout="mono")
        stream.bit_rate = 1000 * kbits
        return [bytes(packet) for packet in audio_packets(stream, samples)]


@cache
def two_hours():
    """An MP3 whose bit rate varies, and the time at which `programme` begins near its end."""
    silence = np.zeros(RATE, "f4")
    frames = mp3_frames(silence, 32)[5:6] * 50_000 + mp3_frames(silence, 8)[5:6] * 150_000
    start_s = (FRAME_SAMPLES * len(frames) + ENCODER_DELAY) / RATE
    return b"".join(frames + mp3_frames(programme(), 64)), start_s


def assert_plays_speech(page, offset_s=0):
    start_s = page.spans("speech")[-1][0]
    heard = page.heard(lambda: page.click(f"{SPEECH}:last-child"))
    assert offset_s + position_s(heard, programme()) == pytest.approx(start_s, abs=0.1)


def test_the_end_of_a_long_mp3_with_a_variable_bit_rate_plays_exactly(page):
    content, offset_s = two_hours()
    page.js("probe.extraQuery['v1/detect'] = '&model=tcn'")
    page.analyse("long.mp3", content)
    page.find("#facts", "2:00:20")
    page.stroke("#waveform", [(0.999, 0)])
    page.press("+" * 7)
    page.find(f"{SPEECH}.wide")
    assert_plays_speech(page, offset_s)
    assert page.requests("playback") == []


@pytest.mark.parametrize(
    ("name", "format", "codec", "converted"),
    [
        ("a.wav", "wav", "pcm_s16le", False),
        ("a.mp3", "mp3", "libmp3lame", False),
        ("a.flac", "flac", "flac", False),
        ("a.opus", "ogg", "libopus", False),
        ("a.wma", "asf", "wmav2", True),
        ("a.aiff", "aiff", "pcm_s16be", True),
        ("a.m4a", "ipod", "alac", True),
    ],
    ids=lambda value: value if "." in str(value) else "",
)
def test_whatever_the_server_reads_is_played(page, name, format, codec, converted):
    page.analyse(
        name, encode(resampled(programme(), 48_000), format=format, codec=codec, rate=48_000)
    )
    assert_plays_speech(page)
    assert len(page.requests("playback")) == converted


def test_a_thin_mp3_whose_frames_borrow_from_each_other_starts_on_time(page):
    content = b"".join(mp3_frames(resampled(programme(), 48_000), 32, 48_000))
    assert_plays_speech(page.analyse("thin.mp3", content), offset_s=ENCODER_DELAY / 48_000)


def test_sound_that_starts_after_the_picture_is_played_where_it_is_shown(page):
    content = encode(
        programme(), format="matroska", codec="flac", video=True, retime=lambda s: s + 3
    )
    assert_plays_speech(page.analyse("late.mkv", content), offset_s=3)


def test_a_file_that_the_browser_fails_on_is_converted_after_all(result):
    result.js("""const make = URL.createObjectURL;
        URL.createObjectURL = (blob) => make(blob instanceof File ? new Blob(["junk"]) : blob)""")
    assert_plays_speech(result)
    assert len(result.requests("playback")) == 1


def test_a_segment_stops_at_its_end_and_space_plays_on_from_there(page):
    page.analyse("talk.mp3", encode(programme(), format="mp3", codec="libmp3lame"))
    page.drag("laughter", 3, 4)
    ((_, end_s),) = page.spans("laughter")
    page.heard(lambda: page.click('.lane[aria-label="laughter"] .segment'))
    page.find("#play", "Play")
    page.expect("probe.heard.slice(-8192).some(probe.isSound)", False)
    lasted_s = page.js("return probe.heard.findLastIndex(probe.isSound) / probe.context.sampleRate")
    # A timer ends the sound, and on a busy machine it may be late.
    assert 0.85 < lasted_s < 2
    heard = page.heard(lambda: page.press(Keys.SPACE))
    assert position_s(heard, programme()) == pytest.approx(end_s, abs=0.1)


@pytest.mark.parametrize("peaks", [True, False])
def test_another_file_is_not_taken_for_a_batch_items_audio(blank, server, peaks):
    batch = server.submit([("talk.wav", wav(programme()))], peaks=peaks, model="tcn").json()
    server.finished(batch["id"])
    page = blank.open(f"{server.url}/#{batch['id']}/0")
    page.find("#silent", "not its audio")
    assert bool(page.all("#no-peaks")) is not peaks
    for content, reason in ((wav(tone(5)), "shorter"), (wav(programme()[::-1]), "other")):
        page.choose({"talk.wav": content}, "#copy")
        assert reason in page.find("#silent.error", reason).text
        assert page.all("#play:disabled")
    page.choose({"renamed.mp3": encode(programme(), format="mp3", codec="libmp3lame")}, "#copy")
    page.gone("#silent")
    page.gone("#no-peaks")
    assert_plays_speech(page)


@pytest.mark.parametrize("button", ["#play", "#download-cut"])
def test_a_file_that_was_moved_after_its_analysis_is_asked_for_again(page, button):
    content = wav(programme())
    folder = page.choose({"talk.wav": content})
    page.find(".segment")
    (folder / "talk.wav").rename(folder / "moved.wav")
    page.click(button)
    page.find("#silent", "talk.wav was moved")
    assert not page.all("#error", "connection")
    page.choose({"moved.wav": content}, "#copy")
    page.gone("#silent")
    assert_plays_speech(page)
