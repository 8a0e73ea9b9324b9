"""What the page is given access to: the service through a key, and the microphone."""

import pytest
from selenium.webdriver import ActionChains, Keys

from support.media import programme, wav
from support.serving import Server

pytestmark = pytest.mark.slow

FIRST, SECOND = "s3cret/=", "other"
RELEASED = "probe.tracks.map((track) => track.readyState)"


@pytest.fixture(scope="module")
def keyed_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")
    with Server(folder, key=FIRST, api_keys=f"{FIRST},{SECOND}") as running:
        running.finished(running.submit([("private.wav", wav(programme()))]).json()["id"])
        yield running


def enter(page, key):
    page.type("#key", key + Keys.ENTER)


@pytest.fixture
def signed_in(blank, keyed_server):
    enter(blank.open(keyed_server.url), FIRST)
    blank.click(".disclosure")
    blank.click(".log a", "private.wav")
    blank.find(".segment")
    return blank


def test_a_mistyped_key_does_not_replace_a_good_one(signed_in):
    page = signed_in
    page.click("#change-key")
    enter(page, "wrong")
    page.find("#key-reason", "refused")
    page.click("#keep-key")
    page.reload()
    page.find("#title", "private.wav")
    assert not page.all("#key-dialog")


def test_another_key_closes_what_the_last_one_saw_and_keeps_its_corrections(signed_in):
    page = signed_in
    page.drag("laughter", 12, 14)
    page.click("#change-key")
    enter(page, SECOND)
    page.find("#no-batches", "None yet")
    assert "private" not in page.js("return document.title + document.body.textContent")
    assert "#" not in page.driver.current_url
    page.click("#change-key")
    enter(page, FIRST)
    page.click(".disclosure")
    page.click(".log a", "private.wav")
    page.expect_lane("laughter", [(12, 14)])


def test_nothing_that_was_meant_for_one_key_is_left_for_the_next(signed_in):
    page = signed_in.analyse("own.wav")
    page.drag("laughter", 12, 14)
    page.cut_off("POST v1/batches")
    page.choose({"one.wav": b"1", "two.wav": b"2"})
    page.find("#transfers button", "Try again")
    page.js("probe.answer = false")
    page.click("#change-key")
    enter(page, SECOND)
    page.gone("#key-dialog")
    assert "own.wav are not downloaded" in page.js("return probe.questions.join()")
    page.expect_lane("laughter", [(12, 14)])
    page.js("probe.answer = true")
    page.click("#change-key")
    enter(page, f"Bearer {SECOND}")
    page.find("#no-batches", "None yet")
    assert ".wav" not in page.js("return document.title + document.body.textContent")


def test_a_key_can_be_forgotten(signed_in):
    page = signed_in
    page.click("#change-key")
    page.click("#forget-key")
    page.find("#batches-problem", "needs an API key")
    assert not page.all("#result, .batch")
    page.reload()
    page.find("#key-dialog")


def test_the_key_serves_the_microphone_too(signed_in):
    signed_in.click("#listen")
    signed_in.find("#live", "Listening")
    signed_in.click("#change-key")
    signed_in.click("#forget-key")
    signed_in.expect(RELEASED, ["ended"])
    signed_in.gone("#live")


def test_stop_releases_the_microphone_after_a_double_click_and_leaves_nothing_stale(page):
    ActionChains(page.driver).double_click(page.find("#listen")).perform()
    page.find("#live", "Listening")
    # Only Chromium's stand-in for a microphone can play a file.
    if page.driver.name != "firefox":
        page.find(".light.on", "speech")
    page.click("#stop-listening")
    page.expect(RELEASED, ["ended"])
    page.expect("probe.sockets.map((socket) => socket.readyState === WebSocket.CLOSED)", [True])
    page.find("#listen:enabled")
    assert not page.all(".light, #level, #error")
    assert not page.all("#live-log", "now")
    page.hold("microphone")
    page.click("#listen")
    page.find("#live", "Waiting for the microphone")
    assert not page.all("#live-log li")


def test_stop_releases_a_microphone_that_is_granted_afterwards(page):
    page.hold("microphone")
    page.click("#listen")
    page.expect("probe.held.length", 1)
    page.click("#stop-listening")
    page.release()
    page.expect(RELEASED, ["ended"])
    assert page.js("return probe.sockets.length") == 0
    assert not page.all("#live, #error")


def test_the_level_is_shown_and_a_muted_microphone_is_named(page):
    page.click("#listen")
    page.expect("document.getElementById('level')?.value > -40", True)
    assert not page.all("#muted")
    page.js("probe.tracks[0].enabled = false")
    page.find("#muted", "muted")
    page.js("probe.tracks[0].enabled = true")
    page.gone("#muted")


def test_a_link_that_goes_silent_is_noticed_and_nothing_is_claimed_past_it(page):
    page.click("#listen")
    page.find("#live", "Listening")
    page.js("probe.deaf = true")
    page.find("#behind")
    assert not page.all("#live h2", "Listening") + page.all(".light.on")
    page.find("#error", "stopped answering")
    page.expect(RELEASED, ["ended"])
    assert "Nothing was heard" not in page.find("#conclusion").text


def test_a_frozen_service_is_not_blamed_on_the_microphone(page):
    page.hold("v1/models")
    page.click("#listen")
    page.expect("probe.held.length", 1)
    page.find("#live", "Waiting for the service")
