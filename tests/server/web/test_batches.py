"""Batches on the page: sending, watching, correcting and downloading them."""

import io
import zipfile

import pytest
from selenium.webdriver import Keys

from support.media import programme, tone, wav
from support.serving import Server

pytestmark = pytest.mark.slow

SHORT = wav(tone(1))


@pytest.fixture(scope="module")
def idle_server(tmp_path_factory):
    """Its batches stay queued."""
    with Server(tmp_path_factory.mktemp("idle"), batch_concurrency=0) as running:
        yield running


def test_a_batch_names_its_items_as_they_are_and_opens_them_in_view(page):
    name = '"live" <img src=x onerror=alert(1)>.wav'
    page.resize(1000, 500)
    page.choose({name: wav(programme()), "notes.txt": b"text", "empty.wav": b""})
    page.find(".batch .failed", "not an audio")
    page.find(".batch .failed", "is empty")
    page.click(".log a", name)
    assert page.find("#title").text == name
    page.find(".segment")
    assert 0 <= page.js("return document.getElementById('title').getBoundingClientRect().top") < 200
    assert not page.all("#silent, main img")
    page.reload()
    page.find("#silent", "not its audio")
    page.expect_lane("music", [(10, 18)])


def test_the_zip_has_the_batchs_name_the_chosen_format_and_the_corrections(page):
    page.choose({"a.wav": wav(programme()), "b.wav": wav(programme())})
    page.click(".log a", "a.wav")
    page.drag("laughter", 12, 14)
    page.set('[aria-label="Threshold for music"]', 1)
    page.click("#keep-preview")
    page.find("#safety", "Corrections saved")
    page.click(".log a", "b.wav")
    page.find("#title", "b.wav")
    page.reload()
    page.find(".log li", "corrected")
    page.click("#models tr:nth-child(2) input")
    chosen = page.find("#models input:checked").get_property("value")
    page.click(".batch:first-child button", "Rename")
    page.press("Week 52" + Keys.ENTER)
    page.find(".disclosure", "Week 52")
    page.set("#zip-format", "audacity")
    page.click(".batch:first-child button", "Download ZIP")
    name, content = page.downloaded()
    assert "52" in name
    with zipfile.ZipFile(io.BytesIO(content)) as zipped:
        labels = [zipped.read(file).decode().split()[2::3] for file in zipped.namelist()[:2]]
        index = zipped.read("index.csv").decode().splitlines()
    assert labels[0] == ["speech", "laughter"]
    assert f",{chosen}," in index[2]
    assert f",{chosen}," not in index[1]
    page.click(".log a", "a.wav")
    page.expect_lane("laughter", [(12, 14)])
    page.expect_lane("music", [])


def test_a_dropped_folder_becomes_a_batch_without_its_clutter(page):
    # No driver can drag from the desktop, so these entries stand for the browser's.
    page.js("""return fetch("static/example.mp3").then((reply) => reply.blob()).then((sound) => {
        const file = (fullPath, type) =>
            ({isFile: true, fullPath, file: (give) => give(new File([sound], "x", {type}))});
        const folder = (...entries) => ({isDirectory: true,
            createReader: () => ({readEntries: (give) => give(entries.splice(0, 2))})});
        const root = folder(file("/gig/10.mp3"), file("/gig/.DS_Store"),
            file("/gig/a.jpg", "image/jpeg"), folder(file("/gig/more/b.mp3")),
            file("/gig/9.mp3"));
        const dataTransfer = {types: ["Files"], items: [{webkitGetAsEntry: () => root}], files: []};
        document.dispatchEvent(Object.assign(new Event("drop"), {dataTransfer}));
    })""")
    page.find(".disclosure[aria-expanded=true]", "gig")
    page.find(".log")
    names = [node.text for node in page.all(".log .name")]
    assert names == ["gig/9.mp3", "gig/10.mp3", "gig/more/b.mp3"]


def test_a_batchs_upload_ends_only_with_a_question_or_a_message(page):
    page.hold("POST v1/batches")
    page.choose({"one.wav": SHORT, "two.wav": SHORT})
    page.analyse()
    page.js("probe.answer = false")
    page.click("#transfers button", "Cancel")
    assert "one.wav and 1 more" in page.js("return probe.questions.join()")
    page.release()
    page.find(".log", "two.wav")
    page.cut_off("POST v1/batches")
    page.choose({"three.wav": SHORT, "four.wav": SHORT})
    page.analyse("other.wav")
    page.cut_off(None)
    page.find("#transfers .error", "three.wav and 1 more failed")
    page.click("#transfers button", "Try again")
    page.find(".log", "four.wav")
    page.gone("#transfers")


def test_trying_again_after_a_lost_reply_makes_no_second_batch(blank, idle_server):
    page = blank.open(idle_server.url)
    page.lose_replies("POST v1/batches")
    page.choose({"once.wav": SHORT, "only.wav": SHORT})
    page.find("#transfers .error")
    page.lose_replies(None)
    page.click("#transfers button", "Try again")
    page.find(".log", "only.wav")
    assert len(page.all(".disclosure", "once.wav")) == 1


def test_a_zip_that_lacks_results_says_so(page):
    page.choose({"a.wav": SHORT, "b.wav": SHORT})
    page.find(".batch:first-child:has(.log)", "2 done")
    page.set("#zip-format", "youtube")
    page.click(".batch:first-child button", "Download ZIP")
    page.find("#error", "lacks 2 of 2 results")
    page.downloaded()


def test_a_link_shows_an_old_batch_and_one_deleted_elsewhere_leaves_the_list(blank, idle_server):
    old, *_ = [idle_server.submit([("a.wav", SHORT)]).json()["id"] for _ in range(26)]
    page = blank.open(f"{idle_server.url}/#{old}")
    page.expect_in_view(f"#batch-{old} .log")
    idle_server.http.delete(f"/v1/batches/{old}").raise_for_status()
    page.gone(f"#batch-{old}")
    assert "/v1" not in page.find("#error", "not on the server").text


def test_a_chosen_copy_and_other_tabs_outlast_opening_another_item(blank, server):
    batch = server.submit([("a.wav", wav(programme())), ("b.wav", SHORT)], peaks=True).json()
    server.finished(batch["id"])
    page = blank.open(f"{server.url}/#{batch['id']}/0")
    page.find("#silent")
    page.choose({"a.wav": wav(programme())}, "#copy")
    page.gone("#silent")
    page.click(".log a", "b.wav")
    page.find("#title", "b.wav")
    page.analyse("own.wav")
    page.click(".tab a", "a.wav")
    page.find("#title", "a.wav")
    page.find("#play:enabled")
    assert [tab.text for tab in page.all(".tab a")] == ["a.wav", "b.wav", "own.wav"]


def test_polling_keeps_the_lists_nodes_outlasts_a_failure_and_cancel_asks(blank, idle_server):
    batch = idle_server.submit([("a.wav", SHORT)], name="Older").json()
    page = blank.open(idle_server.url)
    cancel = page.find(f"#batch-{batch['id']} button", "Cancel")
    page.cut_off("GET v1/batches")
    page.find("#batches-problem", "out of date")
    idle_server.submit([("b.wav", SHORT)], name=batch["id"])
    page.cut_off(None)
    page.find(".disclosure", batch["id"])
    page.gone("#batches-problem")
    page.js("probe.answer = false")
    cancel.click()
    assert "Older" in page.js("return probe.questions.join()")
    assert page.requests("cancel") == []
    page.js("probe.answer = true")
    cancel.click()
    page.find(f"#batch-{batch['id']}", "1 cancelled")


def test_the_item_that_was_asked_for_last_is_the_one_that_opens(page):
    page.choose({"a.wav": SHORT, "b.wav": SHORT})
    page.find(".log a", "b.wav")
    page.hold("items/0")
    page.click(".log a", "a.wav")
    page.expect("probe.held.length", 1)
    page.click(".log a", "b.wav")
    page.find("#title", "b.wav")
    page.release()
    page.click(".batch:first-child button", "Rename")
    assert page.find("#title").text == "b.wav"
