"""Search by example in the page: selecting, marking, and saving a label."""

import numpy as np
import pytest

from support.archives import write
from support.examples import broadcasts, jingle
from support.media import RATE, wav
from support.serving import Server, earmark

pytestmark = pytest.mark.slow

MONDAY_S = 29.23


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    for name, content in broadcasts().items():
        write(folder / "sources" / name, content)
    env = {"EARMARK_DATA_DIR": str(folder / "data")}
    ended = earmark("index", folder / "sources", "--jobs", 1, env=env)
    assert ended.returncode == 0, ended.stderr
    with Server(folder) as running:
        yield running


def expect_airings(page, names):
    script = """return [...document.querySelectorAll('#archive-rows tr:has(.badge) a')]
        .map((node) => node.textContent).sort()"""
    page.expect(lambda: page.js(script), names)


def test_a_dragged_stretch_finds_hits_whose_marks_become_a_label(blank, archive):
    (monday,) = archive.http.get("/v1/recordings?name=monday.wav").json()["recordings"]
    page = blank.open(f"{archive.url}/#archive/{monday['id']}")
    page.find(".segment")
    page.stroke("#waveform", [(time / MONDAY_S, 0) for time in np.linspace(5.3, 9.2, 4)])
    page.find("#stretch")
    page.click("#search-stretch")
    expect_airings(page, ["tuesday.mp3", "tuesday.mp3"])
    page.click("#archive-rows .hear")
    page.find("#archive-rows .hear", "Stop")
    page.click("#archive-rows .mark", "Right")
    expect_airings(page, ["tuesday.mp3"])
    page.click("#archive-rows tr:not(:has(.badge)) .mark", "Wrong")
    page.reload()
    page.find("#examples summary", "Like monday.wav: 2 right, 1 wrong")
    expect_airings(page, ["tuesday.mp3"])
    label = f"ident {page.driver.name}"
    page.type("#new-label", label)
    page.click("#save-label")
    page.find("#label-saved", "Saved 3 segments")
    page.click("#label-saved a")
    page.find("#archive-summary", "3 segments")
    moments = archive.http.get("/v1/moments", params={"label": label}).json()["moments"]
    assert sorted(round(moment["start"]) for moment in moments) == [4, 5, 17]


def test_a_file_is_an_example_and_a_useless_one_is_named(blank, archive):
    page = blank.open(f"{archive.url}/#archive?list=similar")
    page.choose({"hush.wav": wav(np.zeros(RATE))}, "#example-files")
    page.find("#archive-problem", "'hush.wav' is silent")
    page.click("#examples summary")
    page.click("#examples .icon")
    page.gone("#archive-problem")
    page.js(
        """const files = [new File([new Uint8Array(arguments[0])], "a.wav")];
        const dataTransfer = {types: ["Files"], files}, drop = new Event("drop", {bubbles: true});
        document.body.dispatchEvent(Object.assign(drop, {dataTransfer}))""",
        list(wav(jingle()[::2], RATE // 2)),
    )
    expect_airings(page, ["monday.wav", "tuesday.mp3", "tuesday.mp3"])
    page.reload()
    page.find("#archive-problem", "no longer has")


def test_a_typed_stretch_of_an_open_file_is_an_example(blank, archive):
    page = blank.open(archive.url).analyse("show.wav", broadcasts()["monday.wav"])
    page.set("#stretch-end", "0:09.2")
    page.set("#stretch-start", "9")
    page.click("#search-stretch")
    page.find("#error", "half a second")
    page.set("#stretch-start", "5.25")
    page.click("#search-stretch")
    expect_airings(page, ["monday.wav", "tuesday.mp3", "tuesday.mp3"])
