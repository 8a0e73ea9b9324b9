"""Files with several audio tracks on the page, and the warnings of analyses and cuts."""

import numpy as np
import pytest

from support.alignment import position_s
from support.media import RATE, decode, encode, programme, wav
from support.serving import Server, earmark

pytestmark = pytest.mark.slow

SPEECH = '.lane[aria-label="speech"] .segment'


@pytest.fixture(scope="module")
def screen():
    """A screen recording whose microphone is on the second track. Browsers play the first."""
    return encode(np.zeros(20 * RATE, "f4"), programme(), format="mp4", codec="aac", video=True)


def expect_the_speech_to_play(page):
    start_s = page.spans("speech")[0][0]
    heard = page.heard(lambda: page.click(SPEECH))
    assert position_s(heard, programme()) == pytest.approx(start_s, abs=0.15)


@pytest.mark.parametrize(("track", "named"), [(1, "track 1"), ("all", "all tracks")])
def test_the_chosen_track_is_analysed_played_and_cut(page, screen, track, named):
    page.choose({"screen.mp4": screen})
    page.find("#tracks", "Only track 0")
    assert page.spans("speech") == []
    page.set("#track", track)
    page.find("#title", f"screen.mp4 ({named})")
    page.expect_lane("speech", [(2, 8)])
    assert not page.all("#tabs .tab")
    expect_the_speech_to_play(page)
    page.click("#download-cut")
    samples = decode(page.downloaded()[1], track="all" if track == "all" else None)[0]
    assert position_s(samples, programme()) == pytest.approx(page.spans("speech")[0][0], abs=0.1)
    page.find("#cut-warnings", "not its picture")
    page.click("#download")
    page.gone("#cut-warnings li")


def test_corrections_keep_their_tab_when_another_track_is_chosen(page, screen):
    page.choose({"screen.mp4": screen})
    page.drag("laughter", 12, 14)
    page.set("#track", "all")
    page.find("#title", "all tracks")
    page.click("#tabs .tab:first-child a")
    page.expect_lane("laughter", [(12, 14)])


@pytest.mark.parametrize("converted", [False, True])
def test_a_copy_plays_the_track_that_its_item_was_analysed_on(blank, server, screen, converted):
    batch = server.submit([("screen.mp4", screen)], track=1, peaks=True, wait=100).json()
    page = blank.open(f"{server.url}/#{batch['id']}/0")
    page.find("#silent")
    copy = {"voice.wav": wav(decode(screen, track=1)[0])} if converted else {"screen.mp4": screen}
    page.choose(copy, "#copy")
    page.gone("#silent")
    expect_the_speech_to_play(page)


def test_an_item_and_an_archived_recording_show_their_warnings(blank, screen, tmp_path):
    (path := tmp_path / "screen.mp4").write_bytes(screen)
    ended = earmark("index", path, "--jobs", 1, env={"EARMARK_DATA_DIR": str(tmp_path / "data")})
    assert ended.returncode == 0, ended.stderr
    with Server(tmp_path) as server:
        batch = server.submit([("screen.mp4", screen)], wait=100).json()
        (recording,) = server.http.get("/v1/recordings").json()["recordings"]
        for place in (f"{batch['id']}/0", f"archive/{recording['id']}"):
            shown = blank.open(f"{server.url}/#{place}").find("#warnings", "Only audio track 0")
            assert "drop the file itself" in shown.text
            assert "--track" not in shown.text
