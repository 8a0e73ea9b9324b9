"""Nothing that the user does, and no reply that comes late, loses a correction."""

import json

import pytest
from selenium.webdriver import ActionChains, Keys

from earmark_training.corpus import read_corpus
from support.media import programme, wav

pytestmark = pytest.mark.slow

MUSIC_THRESHOLD = '[aria-label="Threshold for music"]'


def correct(page):
    """Three corrections, in the three ways that there are."""
    page.drag("speech", 5, 6)
    page.drag("laughter", 14, 12)
    page.click('.lane[aria-label="music"] .segment')
    page.press(Keys.DELETE)
    assert_corrected(page)


def assert_corrected(page):
    page.expect_lane("speech", [(3, 9)])
    page.expect_lane("laughter", [(12, 14)])
    page.expect_lane("music", [])


def settle(page):
    page.js("return new Promise(requestAnimationFrame).then(() => true)")
    page.gone('.lane[aria-busy="true"]')


def test_corrections_can_be_undone_and_download_as_training_labels(result, tmp_path):
    def downloaded():
        result.click("#download")
        name, content = result.downloaded()
        (tmp_path / name).write_bytes(content)
        (clip,) = read_corpus(tmp_path)
        return [(span.label, round(span.start), round(span.end)) for span in clip.spans]

    (tmp_path / "talk.wav").write_bytes(wav(programme()))
    correct(result)
    assert downloaded() == [("speech", 3, 9), ("laughter", 12, 14)]
    result.undo()
    result.drag("laughter", 13.97, 16)
    assert downloaded() == [("speech", 3, 9), ("music", 10, 18), ("laughter", 12, 16)]
    result.click("#revert")
    assert downloaded() == [("speech", 2, 8), ("music", 10, 18)]


def test_corrections_outlast_a_threshold_and_one_drag_is_one_step(result):
    result.drag("music", 1, 3)
    before = result.find(".lane[aria-label=music] output").text
    result.stroke(MUSIC_THRESHOLD, [(share / 20, 0) for share in range(10, 23)])
    result.expect_lane("music", [(1, 3)])
    result.click("#undo")
    result.expect_lane("music", [(1, 3), (10, 18)])
    assert result.find(".lane[aria-label=music] output").text == before
    assert len(result.requests("detect")) == 1


def test_a_deleted_or_moved_segment_does_not_come_back_with_a_threshold_or_a_model(result):
    correct(result)
    for label in ("speech", "music"):
        slider = f'[aria-label="Threshold for {label}"]'
        result.set(slider, float(result.find(slider).get_property("value")) - 0.05)
    settle(result)
    assert_corrected(result)
    result.click("#models tr:nth-child(2) input")
    assert (3, 9) in [(round(a), round(b)) for a, b in result.spans("speech")]
    assert not any(start < 14 < end for start, end in result.spans("music"))
    result.find('.lane[aria-label="laughter"] .corrected')


def test_an_edit_outlasts_the_reply_to_a_threshold(result):
    result.hold("v1/segments")
    result.set(MUSIC_THRESHOLD, 1)
    result.drag("music", 1, 3)
    result.set("#format", "json")
    result.click("#download")
    result.release()
    result.expect_lane("music", [(1, 3)])
    segments = json.loads(result.downloaded()[1])["results"][0]["segments"]
    assert [round(s["end"]) for s in segments if s["label"] == "music"] == [3]


def test_a_threshold_that_was_undone_stays_undone_when_its_reply_comes(result):
    result.hold("v1/segments")
    result.set(MUSIC_THRESHOLD, 1)
    result.click("#undo")
    result.release()
    settle(result)
    result.expect_lane("music", [(10, 18)])


def test_a_threshold_that_failed_says_so_and_can_be_tried_again(result):
    result.cut_off("v1/segments")
    result.set(MUSIC_THRESHOLD, 1)
    result.find("#cut-problem", "did not get through")
    result.cut_off(None)
    result.click("#cut-problem button")
    result.expect_lane("music", [])
    result.gone("#cut-problem")


def test_an_edit_made_during_a_download_still_counts_as_unsaved(result):
    result.drag("laughter", 12, 14)
    result.hold("v1/export")
    result.click("#download")
    result.drag("applause", 1, 3)
    result.release()
    assert b"applause" not in result.downloaded()[1]
    result.js("probe.answer = false")
    result.click("#close")
    assert "not saved" in result.js("return probe.questions.join()")
    result.click("#download")
    assert b"applause" in result.downloaded()[1]
    result.find("#safety", "Corrections downloaded")


def test_only_a_download_that_holds_the_corrections_counts_and_it_opens_again(result):
    correct(result)
    result.set("#format", "cue")
    result.click("#download")
    result.downloaded()
    result.gone("#transfers .notice")
    assert result.find("#safety").text == "Corrections not downloaded"
    result.set("#format", "json")
    result.click("#download")
    name, content = result.downloaded()
    result.find("#safety", "Corrections downloaded")
    result.reload()
    result.choose({name: content, "talk.wav": wav(programme())})
    assert_corrected(result)
    result.choose({"late.txt": b"50\t60\tmusic\n"}, "#label-file")
    result.find("#error", "outside this recording")
    assert_corrected(result)


def test_edits_made_before_or_during_an_upload_stay_open_beside_its_result(result):
    result.hold("v1/detect")
    result.choose({"next.wav": wav(programme())})
    correct(result)
    result.release()
    result.find(".tab", "ready")
    assert result.find("#title").text == "talk.wav"
    result.click(".tab a", "next.wav")
    result.expect_lane("laughter", [])
    result.analyse("third.wav")
    result.click(".tab a", "talk.wav")
    assert_corrected(result)


def test_space_plays_after_a_click_and_presses_a_button_that_the_keyboard_is_on(result):
    result.drag("laughter", 12, 14)
    result.drag("applause", 1, 3)
    result.click("#undo")
    result.expect("document.activeElement.id", "timeline")
    result.press(Keys.SPACE)
    result.find("#play", "Pause")
    result.press(Keys.SPACE)
    result.expect_lane("laughter", [(12, 14)])
    result.js("document.getElementById('undo').focus()")
    result.press(Keys.SPACE)
    result.expect_lane("laughter", [])
    assert result.find("#play").text == "Play"
    result.click("#show-scores")
    result.expect("document.activeElement.id", "timeline")


def test_escape_cancels_a_drag(result):
    track = result.centred('.lane[aria-label="laughter"] .track')
    ActionChains(result.driver).click_and_hold(track).move_by_offset(90, 0).perform()
    result.find('.lane[aria-label="laughter"] .segment')
    ActionChains(result.driver).send_keys(Keys.ESCAPE).move_by_offset(9, 0).release().perform()
    result.expect_lane("laughter", [])
    assert result.all("#undo:disabled")


def test_a_finger_moves_a_threshold_only_sideways(result):
    result.resize(360, 740)
    result.click("#touch-edits")
    result.stroke(MUSIC_THRESHOLD, [(0.2, 0), (0.22, -30), (0.25, -90)], "touch")
    result.stroke(MUSIC_THRESHOLD, [(0.62, 0), (0.66, -5), (0.7, -90)], "touch")
    assert result.all("#undo:disabled")
    result.stroke(MUSIC_THRESHOLD, [(0.62, 0), (0.8, 0), (0.9, 0), (1, 0)], "touch")
    result.find("#undo:enabled")


def test_a_finger_listens_and_scrolls_and_edits_only_when_told_to(result):
    result.resize(360, 740)
    music = '.lane[aria-label="music"] .track'
    result.stroke(music, [(0.7, 0), (0.72, 2)], "touch")
    result.find("#play", "Pause")
    result.drag("music", 14, 8, "touch")
    result.stroke(music, [(0.2, 0), (0.25, -30), (0.3, -90)], "touch")
    assert result.all("#undo:disabled")
    result.click("#touch-edits")
    result.stroke(music, [(0.2, 0), (0.25, -30), (0.3, -90)], "touch")
    result.drag("laughter", 12, 16, "touch")
    result.expect_lane("laughter", [(12, 16)])
    result.expect_lane("music", [(10, 18)])


def test_segments_follow_a_change_of_width_at_once(result):
    script = """const node = document.querySelector(".lane[aria-label=music] .segment");
        document.getElementById("timeline").style.width = "300px";
        return probe.drawn().then(() => [node.segment.start, 20 * node.offsetLeft / 300]);"""
    start_s, drawn_at_s = result.js(script)
    assert drawn_at_s == pytest.approx(start_s, abs=0.2)


@pytest.mark.parametrize(("value", "shown"), [(0.805, "0.805"), (0.8, "0.80")])
def test_a_threshold_is_shown_as_it_is(result, value, shown):
    result.set(MUSIC_THRESHOLD, value)
    result.expect("document.querySelector('.lane[aria-label=music] output').value", shown)


def test_an_edit_is_no_disagreement_between_the_models(result):
    before = result.find("#comparison").text
    result.drag("applause", 1, 19)
    result.expect_lane("applause", [(1, 19)])
    assert result.find("#comparison").text == before
    result.click("#show-others")
    result.find(".others")
