"""The Reports view: shares by day and hour, their CSV, and a day that can be heard."""

import csv
import io

import numpy as np
import pytest

from support.media import RATE, programme, wav
from support.serving import Server, earmark

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    late = np.concatenate([np.zeros(30 * RATE, "f4"), programme()])
    for name, sound in [
        ("fm/2025-11-28_08-00-00", programme()),
        ("fm/2025-11-30_11-59-30", late),
        ("<b>/2025-11-30_09-00-00", programme()),
    ]:
        (path := folder / "logs" / f"{name}.wav").parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(wav(sound))
    env = {"EARMARK_DATA_DIR": str(folder / "data")}
    ended = earmark("index", folder / "logs", "--timezone", "Asia/Tokyo", "--jobs", 1, env=env)
    assert ended.returncode == 0, ended.stderr
    with Server(folder) as running:
        yield running


@pytest.fixture
def reports(blank, station):
    page = blank.open(station.url)
    page.click("#view-reports")
    page.find("#report-feed")
    page.set(
        "#report-feed", page.js("return document.querySelector('#report-feed').options[1].value")
    )
    page.expect(lambda: len(page.all(".period")), 3)
    return page


def test_days_and_hours_are_drawn_and_downloaded_and_have_an_address(reports):
    assert reports.find("#report-feed").text.split() == ["<b>", "fm"]
    assert "no file 100%" in reports.all(".period")[1].get_attribute("aria-label")
    reports.click(".period")
    reports.click("#by-hour")
    reports.reload()
    reports.find("#report-day", "2025-11-28")
    reports.expect(lambda: len(reports.all(".period")), 24)
    reports.click("#report-csv")
    rows = list(csv.DictReader(io.StringIO(reports.downloaded()[1].decode())))
    assert [row["hour"] for row in rows if float(row["speech"])] == ["2025-11-28T08:00+09:00"]


def test_a_click_on_the_strip_plays_that_minute(reports):
    reports.find("#day-strip")
    click = """const strip = document.getElementById("day-strip");
        const box = strip.getBoundingClientRect();
        const event = new MouseEvent("click");
        Object.defineProperty(event, "clientX", { value: box.left + box.width * %d.5 / 1440 });
        strip.dispatchEvent(event);"""
    reports.js(click % 600)
    reports.find("#minute-place", "No file covers 10:00")
    reports.js(click % 720)
    reports.find("#minute-place", "12:00 is at 0:30.0")
    reports.find("#play-minute", "Stop")
    reports.click("#minute-place a")
    reports.find("#title", "2025-11-30_11-59-30.wav")
