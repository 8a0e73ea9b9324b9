"""The Archive view: searching, hearing, and corrections that are saved as they are made."""

import numpy as np
import pytest
from selenium.webdriver import Keys

from support.alignment import position_s
from support.media import RATE, encode, programme, wav
from support.serving import Server, earmark

LEAD_S = 60


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    sources = folder / "sources"
    sources.mkdir()
    late = np.concatenate([np.zeros(LEAD_S * RATE, "f4"), programme()])
    (sources / "talk.wav").write_bytes(wav(programme()))
    (sources / "<b>words.wav").write_bytes(wav(programme()[: 9 * RATE]))
    (sources / "late.wma").write_bytes(encode(late, format="asf", codec="wmav2"))
    ended = earmark("index", sources, "--jobs", 1, env={"EARMARK_DATA_DIR": str(folder / "data")})
    assert ended.returncode == 0, ended.stderr
    with Server(folder) as running:
        yield running


class Stored:
    """talk.wav, as another writer sees it."""

    def __init__(self, server):
        (found,) = server.http.get("/v1/recordings?name=talk.wav").json()["recordings"]
        self.id, self._http = found["id"], server.http
        self._path = f"/v1/recordings/{self.id}"

    def segments(self, **query):
        return self._http.get(self._path, params=query).json()["results"][0]["segments"]

    def rounded(self):
        return [(s["label"], round(s["start"]), round(s["end"])) for s in self.segments()]

    def put(self, segments):
        headers = {"If-Match": self._http.get(self._path).headers["etag"]}
        reply = self._http.put(
            f"{self._path}/segments", json={"segments": segments}, headers=headers
        )
        assert reply.is_success, reply.text


@pytest.fixture
def stored(archive):
    talk = Stored(archive)
    yield talk
    talk.put(talk.segments(corrections=False))


@pytest.fixture
def opened(blank, archive, stored):
    blank.open(f"{archive.url}/#archive/{stored.id}").find(".segment")
    return blank


def expect_names(page, names):
    script = "return [...document.querySelectorAll('#archive-rows .quiet')].map(n => n.textContent)"
    page.expect(lambda: [name.rpartition("/")[2] for name in page.js(script)], names)


def test_a_search_filters_and_sorts_and_explains_a_bad_amount(blank, archive):
    page = blank.open(archive.url)
    page.click("#view-archive")
    expect_names(page, ["<b>words.wav", "late.wma", "talk.wav"])
    page.set("#archive-sort", "duration")
    page.click("#add-condition")
    page.set('.condition [aria-label="Label"]', "music")
    page.type('[aria-label="Amount"]', "5 s")
    expect_names(page, ["late.wma", "talk.wav"])
    page.type('[aria-label="Amount"]', "lots")
    page.find("#archive-problem", "lots")
    page.type('[aria-label="Amount"]', "25%")
    expect_names(page, ["talk.wav"])
    assert not page.all("#archive-problem")
    page.type("#archive-name", "word")
    page.find("#archive-summary", "Nothing matches")


def test_a_moment_plays_exactly_and_opens_in_the_timeline(blank, archive):
    (moment,) = archive.http.get("/v1/moments?name=late.wma&label=speech").json()["moments"]
    page = blank.open(f"{archive.url}/#archive")
    page.type("#archive-name", "late")
    page.click("#find-moments")
    page.find("#moment-label", "speech")
    page.set("#moment-label", "speech")
    page.find("#archive-summary", "1 moment")
    heard = page.heard(lambda: page.click(".hear"))
    assert LEAD_S + position_s(heard, programme()) == pytest.approx(moment["start"], abs=0.1)
    page.click("#archive-rows .quiet")
    page.find('.lane[aria-label="speech"] .segment[aria-pressed="true"]')
    page.find("#play", "Play")
    page.click("#download-segment")
    assert page.downloaded()[1].startswith(b"RIFF")


def test_playing_goes_on_from_one_clip_to_the_next(opened):
    opened.drag("laughter", 3, 4)
    opened.heard(lambda: opened.click('.lane[aria-label="laughter"] .segment'))
    opened.find("#play", "Play")
    opened.press(Keys.ARROW_LEFT + Keys.SPACE)
    opened.find("#position", "0:05.")
    assert len(opened.requests("/audio")) == 2


def test_corrections_are_saved_as_they_are_made_and_so_is_undo(opened, stored):
    opened.drag("laughter", 12, 14)
    opened.find("#safety", "Corrections saved")
    assert stored.rounded() == [("speech", 2, 8), ("music", 10, 18), ("laughter", 12, 14)]
    opened.find("#archive-rows tr", "corrected")
    opened.reload()
    opened.find('.lane[aria-label="laughter"] .corrected')
    opened.set('[aria-label="Threshold for music"]', 1)
    opened.expect(stored.rounded, [("speech", 2, 8), ("laughter", 12, 14)])
    opened.click("#undo")
    opened.expect(stored.rounded, [("speech", 2, 8), ("music", 10, 18), ("laughter", 12, 14)])


def test_an_edit_made_while_another_is_being_saved_is_saved_too(opened, stored):
    opened.hold("PUT")
    opened.drag("laughter", 12, 14)
    opened.expect("probe.held.length", 1)
    opened.drag("laughter", 16, 19)
    opened.release()
    opened.find("#safety", "Corrections saved")
    assert stored.rounded()[2:] == [("laughter", 12, 14), ("laughter", 16, 19)]


def test_a_conflict_keeps_both_writers_edits_and_undo_takes_back_only_ones_own(opened, stored):
    speech, music = stored.segments()
    stored.put([speech, music | {"start": 12}, {"label": "applause", "start": 0, "end": 1}])
    opened.drag("music", music["end"] - 0.05, 16)
    theirs = [("applause", 0, 1), ("speech", 2, 8)]
    opened.expect(stored.rounded, [*theirs, ("music", 12, 16)])
    opened.expect_lane("music", [(12, 16)])
    opened.find("#merged", "both kept")
    opened.click("#undo")
    opened.expect(stored.rounded, [*theirs, ("music", 12, 18)])


def test_corrections_that_could_not_be_sent_are_saved_later_even_after_a_reload(opened, stored):
    opened.cut_off("PUT")
    opened.drag("laughter", 12, 14)
    opened.find("#save-problem", "not saved yet")
    opened.cut_off(None)
    opened.find("#safety", "Corrections saved")
    assert not opened.all("#save-problem")
    opened.cut_off("PUT")
    opened.drag("laughter", 16, 19)
    opened.find("#save-problem")
    opened.reload()
    opened.expect(lambda: stored.rounded()[2:], [("laughter", 12, 14), ("laughter", 16, 19)])
    opened.expect("localStorage.length", 0)
