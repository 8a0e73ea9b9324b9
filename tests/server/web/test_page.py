"""The page's plain uses: opening files, the timeline and its keys, and the layout."""

import pytest
from selenium.webdriver import Keys

from earmark.exports import Format
from support.media import LABELS, programme, wav
from support.serving import endless_audio

pytestmark = pytest.mark.slow


def test_the_example_shows_a_lane_per_label_and_every_models_timing(page, server):
    page.click("#example")
    for label in LABELS:
        page.find(f".lane[aria-label={label}] .segment")
    models = server.http.get("/v1/models").json()["models"]
    assert len(page.all("#models td", "real time")) == len(models)
    patterns = page.js(r"""return [...document.querySelectorAll(".lane .swatch")].map((swatch) =>
        getComputedStyle(swatch).backgroundImage.replace(/(color|rgba?)\(.*?\)/g, ""))""")
    assert len(set(patterns)) == len(LABELS)


def test_the_keyboard_plays_moves_and_corrects(result):
    result.click('.lane[aria-label="music"] .segment')
    result.find("#play", "Pause")
    result.press(Keys.SPACE)
    result.find("#play", "Play")
    result.press(Keys.ARROW_UP)
    result.find('.lane[aria-label="speech"] .segment[aria-pressed="true"]')
    assert "speech, 0:0" in result.js("return announcement.textContent")
    result.press(Keys.ARROW_RIGHT * 2 + "i")
    result.expect_lane("speech", [(4, 8)])
    result.press(Keys.ARROW_RIGHT, Keys.SHIFT)
    result.press("4")
    result.expect_lane("laughter", [(14, 15)])


def test_zoomed_in_only_the_segments_on_screen_are_drawn(result):
    result.press(Keys.ARROW_DOWN + "+++")
    result.expect_lane("music", [])
    result.expect_lane("speech", [(2, 8)])


def test_a_zoomed_timeline_can_be_scrolled_while_it_plays(result):
    result.press(Keys.END)
    result.find("#position", "0:20.0")
    result.press(Keys.HOME + "+++" + Keys.SPACE)
    result.find("#position", "0:01.")
    result.js("timeline.dispatchEvent(new WheelEvent('wheel', {deltaX: 99999}))")
    result.find("#position", "0:03.")
    assert result.spans("speech") == []


def test_a_jump_to_a_disagreement_plays_it_in_view(page):
    page.resize(1000, 560)
    page.click("#example")
    label = page.find("#disputes button").text.split()[0]
    page.click("#disputes button")
    page.expect_in_view(f".lane[aria-label={label}] .track")


def test_a_long_analysis_shows_its_share_and_how_long_it_has_taken(page):
    page.choose({"day.flac": endless_audio()})
    page.find("#transfers", "% · ")
    assert "Analysing" in page.find("#transfers", "s so far").text
    page.expect("document.querySelector('#transfers progress').position > 0", True)
    page.click("#transfers button", "Cancel")


def test_every_format_of_the_server_is_offered(result):
    offered = result.js("return [...document.querySelectorAll('#format option')].map(o => o.value)")
    assert sorted(offered) == sorted(Format)


def test_a_name_stays_text_and_keeps_its_quotes(page):
    name = '"live" <img src=x onerror=alert(1)>.wav'
    assert page.analyse(name).find("#title").text == name
    assert not page.all("main img")


@pytest.mark.parametrize(
    ("content", "advice"), [(b"<html>", "Send the recording itself"), (b"", "empty (0 bytes)")]
)
def test_a_bad_file_gets_advice_that_ends_with_the_next_file(page, content, advice):
    page.choose({"bad.mp3": content})
    assert "bad.mp3" in page.find("#error", advice).text
    page.analyse()
    page.gone("#error")


def test_a_phones_screen_needs_no_sideways_scrolling(page):
    name = "a_very_long_name_without_any_space_in_which_a_line_could_break_2024-01-01.wav"
    page.resize(360, 740)
    page.choose({name: wav(programme()), "b.wav": wav(programme())})
    page.click(".log a", name)
    page.find(".segment")
    assert page.js("return document.documentElement.scrollWidth <= innerWidth")
    outside = page.js("""return [...document.querySelectorAll("button, select, input, td")]
        .filter((node) => node.getBoundingClientRect().right > innerWidth)
        .map((n) => n.outerHTML)""")
    assert outside == []


def test_the_api_docs_render_without_the_internet(blank, server):
    blank.open(f"{server.url}/docs").find(".opblock", "/v1/detect")
