"""Named sounds in the page. The test's bundle hears a siren wherever there is music."""

import pytest
from selenium.webdriver import Keys

from support.media import LABELS, RATE, programme, wav
from support.serving import Server, earmark

pytestmark = pytest.mark.slow

TALK = "2025-11-30_10-00-00.wav"


@pytest.fixture(scope="module")
def kennel(tmp_path_factory, sounds_bundle, plain_bundle):
    folder = tmp_path_factory.mktemp("kennel")
    for name, seconds, bundle in [(TALK, 20, sounds_bundle), ("old.wav", 19, plain_bundle)]:
        (folder / name).write_bytes(wav(programme()[: seconds * RATE]))
        settings = {"EARMARK_DATA_DIR": str(folder / "data")}
        ended = earmark("index", folder / name, "--jobs", 1, "--bundle", bundle, env=settings)
        assert ended.returncode == 0, ended.stderr
    with Server(folder, bundle=sounds_bundle) as running:
        yield running


def expect_lanes(page, labels):
    page.expect("[...document.querySelectorAll('.lane')].map((lane) => lane.ariaLabel)", labels)


def tick_siren(page):
    page.click("#sounds summary")
    page.find("#sounds label", "cough").find_element("css selector", ".badge")
    page.click("#sounds input[value=siren]")
    page.find("#sounds summary", "Also listening for siren")
    return page


def test_a_ticked_sound_gets_a_lane_with_a_threshold_in_files_and_batches(blank, kennel):
    page = tick_siren(blank.open(kennel.url)).analyse()
    expect_lanes(page, [*LABELS, "siren"])
    page.expect_lane("siren", [(10, 18)])
    page.set(".lane[aria-label=siren] input", 0)
    page.expect_lane("siren", [(0, 20)])
    page.choose({"a.wav": wav(programme()), "b.wav": wav(programme())})
    page.click(".log a", "b.wav")
    page.find("#title", "b.wav")
    page.expect_lane("siren", [(10, 18)])


def test_a_ticked_sound_gets_a_light_at_the_microphone(blank, kennel):
    page = tick_siren(blank.open(kennel.url))
    page.click("#listen")
    page.find("#live-lights .light", "siren")
    if page.driver.name == "chrome":  # only its microphone plays a file
        page.find("#live-log li", "siren")
    page.click("#stop-listening")


def test_an_open_file_gains_a_sound_and_keeps_its_corrections(blank, kennel):
    page = blank.open(kennel.url).analyse()
    page.drag("laughter", 4, 6)
    page.set("#add-sound", "siren")
    page.expect_lane("siren", [(10, 18)])
    page.expect_lane("laughter", [(4, 6)])
    page.set("#format", "csv")
    page.click("#download")
    assert b",siren," in page.downloaded()[1]


def test_a_sound_is_searched_shown_emptied_and_brought_back(blank, kennel):
    def found():
        reply = kennel.http.get("/v1/recordings", params={"min": "siren:5"}).json()
        return [(row["name"], row["corrected"]) for row in reply["recordings"]]

    page = blank.open(f"{kennel.url}/#archive")
    page.click("#add-condition")
    page.set('.condition [aria-label="Label"]', "siren")
    page.type('.condition [aria-label="Amount"]', "5")
    page.find("#unsearched", "1 recording")
    page.click("#archive-rows a", TALK)
    page.expect_lane("siren", [(10, 18)])
    page.set("#add-sound", "dog")
    expect_lanes(page, [*LABELS, "siren", "dog"])
    assert not page.requests("PUT")
    page.click(".lane[aria-label=siren] .segment")
    page.press(Keys.DELETE)
    page.expect(found, [])
    page.find("#safety", "Corrections saved")
    page.open(page.driver.current_url.partition("?")[0])
    expect_lanes(page, [*LABELS, "siren"])
    page.expect_lane("siren", [])
    page.click("#revert")
    page.expect(found, [(TALK, False)])


def test_a_report_draws_the_sound_that_is_chosen(blank, kennel):
    page = blank.open(f"{kennel.url}/#reports")
    page.set("#report-sound", "siren")
    page.find("#report-chart .lane-name", "siren")
    page.find(".strip .lane-name", "siren")
