"""The Archive view: searching, hearing, and corrections that are saved as they are made."""

import json

import numpy as np
import pytest
from selenium.webdriver import Keys

from support.alignment import position_s
from support.media import RATE, decode, encode, programme, tone, wav
from support.serving import Server, earmark

pytestmark = pytest.mark.slow

LEAD_S = 60
OWN = [("speech", 2, 8), ("music", 10, 18)]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    sources = folder / "sources"
    sources.mkdir()
    late = np.concatenate([np.zeros(LEAD_S * RATE, "f4"), programme()])
    (sources / "talk.wav").write_bytes(wav(programme()))
    (sources / "<b>[live].wav").write_bytes(wav(programme()[: 9 * RATE]))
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
    script = "return [...document.querySelectorAll('#archive-rows a')].map(n => n.textContent)"
    page.expect(lambda: [name.rpartition("/")[2] for name in page.js(script)], names)


def test_a_search_filters_and_sorts_and_explains_a_bad_amount(blank, archive):
    page = blank.open(archive.url)
    page.click("#view-archive")
    expect_names(page, ["<b>[live].wav", "late.wma", "talk.wav"])
    page.set("#archive-sort", "duration")
    page.click("#add-condition")
    page.set('.condition [aria-label="Label"]', "music")
    page.type('[aria-label="Amount"]', "0:05")
    expect_names(page, ["late.wma", "talk.wav"])
    page.type('[aria-label="Amount"]', "lots")
    page.find("#archive-problem", "lots")
    page.type('[aria-label="Amount"]', "25%")
    expect_names(page, ["talk.wav"])
    assert not page.all("#archive-problem")
    page.type("#archive-name", "[LIVE]")
    page.find("#archive-summary", "Nothing matches")
    page.click(".condition .icon")
    expect_names(page, ["<b>[live].wav"])


def test_an_empty_archive_says_how_to_fill_it(blank, tmp_path):
    with Server(tmp_path) as empty:
        blank.open(f"{empty.url}/#archive?name=gala").find("#archive-summary", "earmark index")


def test_a_search_and_a_segment_have_links_and_back_and_forward_move_among_them(blank, archive):
    page = blank.open(f"{archive.url}/#archive")
    page.type("#archive-name", "late")
    page.click("#find-segments")
    page.click("#add-condition")
    page.set('.condition [aria-label="Label"]', "music")
    page.type('[aria-label="Amount"]', ">7 sec")
    page.find("tr:has(a.opens)", "music")  # an earlier list also had one segment
    page.find("#archive-summary", "1 segment")
    search, segment = page.driver.current_url, page.find("a.opens").get_property("href")
    page.click("a.opens")
    page.find("#title", "late.wma")
    page.driver.back()
    page.gone("#result")
    assert page.driver.current_url == search
    page.driver.back()
    assert page.find('[aria-label="Amount"]').get_property("value") == ""
    page.driver.forward()
    page.driver.forward()
    page.find("#title", "late.wma")
    page.open(segment).find('.lane[aria-label="music"] .segment[aria-pressed="true"]')
    page.find("#position", "1:")
    page.find("#archive-summary", "1 segment")
    assert page.find("#archive-name").get_property("value") == "late"


def test_closing_a_recording_returns_to_the_same_place_in_the_list(blank, archive):
    blank.resize(1000, 300)
    page = blank.open(f"{archive.url}/#archive?list=segments")
    page.centred("tr:last-child > td a")
    top = page.top("tr:last-child > td a")
    page.click("tr:last-child > td a")
    page.expect_in_view("#title")
    page.click("#close")
    page.gone("#result")
    assert page.top("tr:last-child > td a") == pytest.approx(top, abs=2)


def test_a_segment_that_plays_can_be_stopped_after_its_row_has_gone(blank, archive):
    page = blank.open(f"{archive.url}/#archive?list=segments")
    page.hold("/audio")
    page.click(".hear")
    page.click("#find-recordings")
    page.click("#player #stop")
    page.gone("#player")


def test_a_link_to_a_recording_that_is_gone_says_so_and_shows_the_list(blank, archive):
    page = blank.open(f"{archive.url}/#archive/0123456789ab")
    page.find("#error", "not in the archive")
    page.find("#archive-summary", "3 recordings")
    assert page.driver.current_url.endswith("#archive")


def test_a_found_segment_plays_exactly_and_opens_in_the_timeline(blank, archive):
    (moment,) = archive.http.get("/v1/moments?name=late.wma&label=speech").json()["moments"]
    page = blank.open(f"{archive.url}/#archive")
    page.type("#archive-name", "late")
    page.click("#find-segments")
    page.find("#segment-label", "speech")
    page.set("#segment-label", "speech")
    page.find("#archive-summary", "1 segment")
    heard = page.heard(lambda: page.click(".hear"))
    assert LEAD_S + position_s(heard, programme()) == pytest.approx(moment["start"], abs=0.1)
    page.click("#archive-rows a")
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


def test_corrections_are_saved_as_they_are_made_and_each_save_can_be_restored(opened, stored):
    opened.drag("laughter", 12, 14)
    opened.find("#safety", "Corrections saved")
    assert stored.rounded() == [*OWN, ("laughter", 12, 14)]
    opened.find("#archive-rows tr", "corrected")
    opened.set("#archive-corrected", "true")
    expect_names(opened, ["talk.wav"])
    opened.reload()
    opened.find('.lane[aria-label="laughter"] .corrected')
    opened.click("#revert")
    opened.expect(stored.rounded, OWN)
    opened.click("#show-history")
    opened.find("#history li:first-child", "Reverted")
    opened.click("#history li:nth-child(2) button")
    opened.expect_lane("laughter", [(12, 14)])
    opened.find("#history li:first-child", "Restored")
    assert stored.rounded() == [*OWN, ("laughter", 12, 14)]


def test_looking_is_not_correcting_but_keeping_confirming_and_a_new_label_are(opened, stored):
    opened.set('[aria-label="Threshold for music"]', 1)
    opened.expect_lane("music", [])
    opened.stroke('.lane[aria-label="speech"] .segment', [(0.5, 0), (0.51, 0), (0.52, 0)])
    opened.js("document.querySelector('#archive-rows a').focus()")
    opened.press(Keys.BACKSPACE + "3")
    opened.expect_lane("applause", [])
    opened.type("#new-label", "cough" + Keys.ENTER)
    opened.drag("cough", 1, 3)
    opened.expect(stored.rounded, [("cough", 1, 3), *OWN])
    assert stored.segments()[1:] == stored.segments(corrections=False)
    opened.click("#keep-preview")
    opened.expect(stored.rounded, [("cough", 1, 3), OWN[0]])
    opened.click("#revert")
    opened.click("#confirm")
    opened.find("#safety", "Saved as right")
    opened.reload()
    opened.find("#safety", "Saved as right")
    assert stored.rounded() == OWN


def test_an_edit_made_while_another_is_being_saved_is_saved_too(opened, stored):
    opened.hold("PUT")
    opened.drag("laughter", 12, 14)
    opened.expect("probe.held.length", 1)
    opened.drag("laughter", 16, 19)
    opened.release()
    opened.find("#safety", "Corrections saved")
    assert stored.rounded()[2:] == [("laughter", 12, 14), ("laughter", 16, 19)]


def test_a_conflict_is_asked_about_and_one_version_is_stored_whole(opened, stored):
    speech, music = stored.segments()
    stored.put([speech, music | {"start": 7, "end": 15}])
    opened.drag("music", 14, 15.5)
    opened.find("#conflict", "differ in music")
    mine = opened.spans("music")
    opened.click("#take-theirs")
    opened.expect_lane("music", [(7, 15)])
    assert stored.rounded() == [OWN[0], ("music", 7, 15)]
    opened.click("#undo")
    opened.expect(lambda: [(s["start"], s["end"]) for s in stored.segments()[1:]], mine)
    opened.find("#safety", "Corrections saved")
    stored.put([speech])
    opened.click("#archive-rows a", "talk.wav")
    opened.expect_lane("music", [])


def test_an_undo_reaches_the_server_after_a_lost_reply(opened, stored):
    opened.lose_replies("PUT")
    opened.drag("laughter", 12, 14)
    opened.find("#save-problem")
    assert stored.rounded() == [*OWN, ("laughter", 12, 14)]
    opened.click("#undo")
    opened.lose_replies(None)
    opened.expect(stored.rounded, OWN)
    assert not opened.all("#conflict")


def test_a_save_that_is_always_refused_as_stale_is_not_repeated_for_ever(opened):
    opened.js("""const { setRequestHeader: set } = XMLHttpRequest.prototype;
        XMLHttpRequest.prototype.setRequestHeader = function (name, value) {
            set.call(this, name, name === "If-Match" ? '"mangled"' : value); };""")
    opened.drag("laughter", 12, 14)
    opened.find("#save-problem button", "Try again")
    assert len(opened.requests("PUT")) == 3


def test_the_drafts_of_two_offline_tabs_both_last(opened, stored):
    first, url = opened.driver.current_window_handle, opened.driver.current_url
    opened.driver.switch_to.new_window("tab")
    opened.open(url).find(".segment")
    for window, label in ((opened.driver.current_window_handle, "laughter"), (first, "applause")):
        opened.driver.switch_to.window(window)
        opened.cut_off("PUT")
        opened.drag(label, 12, 14)
        opened.find("#save-problem")
        if window != first:
            opened.driver.close()
    opened.reload()
    opened.find("#conflict")
    (saved,) = {label for label, _, _ in stored.rounded()[2:]}
    (asked,) = {"laughter", "applause"} - {saved}
    opened.click("#keep-mine")
    opened.expect(stored.rounded, [*OWN, (asked, 12, 14)])
    opened.expect("localStorage.length", 0)


def test_drafts_that_release_0_2_left_in_the_browser_reach_the_server(blank, archive, stored):
    batch = archive.submit([("a.wav", wav(programme()))], scores=True, wait=100).json()
    item = f"/v1/batches/{batch['id']}/items/0"
    other = archive.http.get(item).json()["results"][1]["model"]
    laugh = {"label": "laughter", "start": 12, "end": 14, "confidence": 1}
    corrections = {"laughter": {"drawn": [laugh], "overruled": [{"start": 12, "end": 14}]}}
    drafts = {
        f"archive/{stored.id}": {"laughter": {"added": [laugh], "removed": []}},
        f"{batch['id']}/0": {
            "model": other,
            "thresholds": {f"{other}/music": 1},
            "corrections": corrections,
        },
    }
    page = blank.open(archive.url)
    for name, draft in drafts.items():
        page.js("localStorage.setItem(...arguments)", f"earmark-draft:{name}", json.dumps(draft))
    page.reload()
    page.expect("localStorage.length", 0)
    assert stored.rounded() == [*OWN, ("laughter", 12, 14)]
    result = archive.http.get(item).json()["results"][0]
    assert result["model"] == other
    assert (result["totals"]["laughter"], result["totals"]["music"]) == (2, 0)
    page.gone(".tab")


def test_a_recording_is_cut_on_the_server_as_it_was_corrected(opened):
    opened.drag("laughter", 3, 5)
    opened.set("#cut-label", "laughter")
    opened.set("#cut-format", "flac")
    opened.click("#download-cut")
    name, content = opened.downloaded()
    assert name.endswith(".flac")
    assert len(decode(content)[0]) / RATE == pytest.approx(2, abs=0.1)


def test_corrections_never_land_on_a_files_new_sound_and_can_be_downloaded(blank, tmp_path):
    def index(samples):
        (tmp_path / "talk.wav").write_bytes(wav(samples))
        env = {"EARMARK_DATA_DIR": str(tmp_path / "data")}
        assert earmark("index", tmp_path / "talk.wav", "--jobs", 1, env=env).returncode == 0

    index(programme())
    with Server(tmp_path) as server:
        stored = Stored(server)
        page = blank.open(f"{server.url}/#archive/{stored.id}")
        page.drag("laughter", 12, 14)
        page.find("#safety", "Corrections saved")
        index(tone(20))
        page.drag("applause", 1, 3)
        page.click(".stranded button", "Download")
        assert b'"label":"applause"' in page.downloaded()[1]
        assert stored.segments() == stored.segments(corrections=False)
        page.expect_lane("laughter", [])
        page.reload()
        page.click(".stranded button", "Discard")
        page.click("#detached button", "Download")
        assert b"laughter" in page.downloaded()[1]
        assert page.js("return localStorage.length") == 0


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
