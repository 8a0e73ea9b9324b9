"""Fixtures that drive the page in Chromium and in Firefox. One of each serves all tests."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soxr
from selenium import webdriver
from selenium.common import WebDriverException
from selenium.common.exceptions import (
    ElementClickInterceptedException,
    StaleElementReferenceException,
)
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput

from support.media import RATE, programme, wav
from support.serving import eventually, need

PATIENCE_S = 60
_FIND = """
const [css, text] = arguments;
return [...document.querySelectorAll(css)]
    .filter((node) => node.checkVisibility() && node.textContent.includes(text));
"""


def _program(setting, *names):
    found = os.environ.get(setting) or next(filter(None, map(shutil.which, names)), None)
    return need(found, names[0])


def _chromium(downloads, microphone):
    options = webdriver.ChromeOptions()
    options.binary_location = _program("CHROMIUM", "chromium", "chromium-browser")
    flags = [
        "headless",
        "disable-gpu",
        "disable-quic",
        "no-first-run",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
        "no-proxy-server",
        "disable-dev-shm-usage",
        "mute-audio",
        "autoplay-policy=no-user-gesture-required",
        "use-fake-ui-for-media-stream",
        "use-fake-device-for-media-stream",
        f"use-file-for-fake-audio-capture={microphone}",
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("no-sandbox")
    for flag in flags:
        options.add_argument(f"--{flag}")
    preferences = {
        "download.default_directory": str(downloads),
        "profile.default_content_setting_values.automatic_downloads": 1,
    }
    options.add_experimental_option("prefs", preferences)
    service = webdriver.ChromeService(_program("CHROMEDRIVER", "chromedriver"))
    return webdriver.Chrome, options, service


def _firefox(downloads, _):
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("FIREFOX", "firefox-esr", "firefox")
    options.add_argument("-headless")
    preferences = {
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
        "browser.download.viewableInternally.enabledTypes": "",
        "media.autoplay.default": 0,
        # A sound card that only keeps time.
        "media.cubeb.force_mock_context": True,
        "media.navigator.streams.fake": True,
        "media.navigator.permission.disabled": True,
        "dom.push.connection.enabled": False,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "network.dns.disabled": True,
        "network.proxy.type": 0,
    }
    for name, value in preferences.items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(_program("GECKODRIVER", "geckodriver"))
    return webdriver.Firefox, options, service


class Page:
    """Every lookup waits until it holds. `probe` in scripts is browser_probe.js."""

    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder
        self.js = driver.execute_script

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        return self

    def reload(self):
        assert self.js("return probe.faults") == []
        self.driver.refresh()

    def resize(self, width, height):
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": height}
        )
        self.expect("innerWidth", width)

    def until(self, condition, what=""):
        try:
            return eventually(condition, PATIENCE_S)
        except AssertionError:
            seen = self.js("return [probe.faults, document.body.innerText]")
            raise AssertionError(f"waited in vain for {what}; the page has {seen}") from None

    def expect(self, read, value):
        """Waits until a function or a script's expression gives the value."""
        get = read if callable(read) else lambda: self.js(f"return {read}")
        try:
            eventually(lambda: get() == value, PATIENCE_S)
        except AssertionError:
            assert get() == value, self.js("return [probe.faults, document.body.innerText]")

    def all(self, css, text=""):
        try:
            return self.js(_FIND, css, text)
        except StaleElementReferenceException:
            # Firefox hands the nodes over a moment after finding them, when one may have gone.
            return self.all(css, text)

    def find(self, css, text=""):
        return self.until(lambda: self.all(css, text), (css, text))[0]

    def gone(self, css, text=""):
        self.until(lambda: not self.all(css, text), ("no", css, text))

    def centred(self, css, text=""):
        node = self.find(css, text)
        self.js("arguments[0].scrollIntoView({block: 'center'})", node)
        return node

    def click(self, css, text=""):
        def clicked():
            try:
                self.centred(f":is({css}):not(:disabled)", text).click()
            except (StaleElementReferenceException, ElementClickInterceptedException):
                return False
            return True

        self.until(clicked, ("a click on", css, text))

    def type(self, css, text):
        field = self.find(css)
        field.clear()
        field.send_keys(text)

    def press(self, key, *held):
        actions = ActionChains(self.driver)
        for modifier in held:
            actions.key_down(modifier)
        actions.send_keys(key)
        for modifier in held:
            actions.key_up(modifier)
        actions.perform()

    def undo(self):
        self.press("z", Keys.CONTROL)

    def set(self, css, value):
        """Gives a slider or a list a value, as the user would."""
        script = """const [node, value] = arguments; node.value = value;
            for (const type of ["input", "change"]) node.dispatchEvent(new Event(type));"""
        self.js(script, self.find(css), value)

    def stroke(self, css, points, pointer="mouse"):
        """Presses, moves and lifts. A point is a share of the width, and pixels downwards."""
        self.js("return probe.drawn()")
        box = self.js("return arguments[0].getBoundingClientRect().toJSON()", self.centred(css))
        builder = ActionBuilder(self.driver, PointerInput(pointer, pointer), duration=0)
        for index, (share, down) in enumerate(points):
            x, y = box["x"] + share * box["width"], box["y"] + box["height"] / 2 + down
            builder.pointer_action.move_to_location(round(x), round(y))
            if not index:
                builder.pointer_action.pointer_down()
        if pointer == "touch" and len(points) > 2:
            # A finger that lifts in motion flings the page, which then moves under the next one.
            builder.pointer_action.pause(0.3)
        builder.pointer_action.pointer_up()
        builder.perform()

    def drag(self, label, from_s, to_s, pointer="mouse"):
        """On a lane that shows the 20 s of `programme`."""
        points = [(time / 20, 0) for time in np.linspace(from_s, to_s, 4)]
        self.stroke(f".lane[aria-label={label}] .track", points, pointer)

    def spans(self, label):
        """The label's segments on screen, once they are drawn."""
        script = """return new Promise(requestAnimationFrame).then(() =>
            [...document.querySelectorAll(`.lane[aria-label=${arguments[0]}] .segment`)]
                .map(({segment}) => [segment.start, segment.end]))"""
        return [tuple(span) for span in self.js(script, label)]

    def expect_lane(self, label, seconds):
        self.expect(lambda: [(round(a), round(b)) for a, b in self.spans(label)], seconds)

    def choose(self, files, css="#files"):
        folder = self.folder / f"chosen-{len(list(self.folder.iterdir()))}"
        folder.mkdir()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        field = self.until(lambda: self.driver.find_elements("css selector", css), css)[0]
        field.send_keys("\n".join(str(folder / name) for name in files))
        return folder

    def analyse(self, name="talk.wav", content=None):
        self.choose({name: content or wav(programme())})
        self.find("#title", name)
        self.find(".segment")
        return self

    def hold(self, pattern):
        """Keeps back the replies to requests that match, such as "POST v1/export"."""
        self.js("probe.holding = arguments[0]", pattern)

    def release(self):
        self.expect("probe.held.length > 0", True)
        self.js("probe.release()")

    def cut_off(self, pattern):
        """Requests that match get no reply. None mends the connection."""
        self.js("probe.failing = arguments[0]", pattern)

    def lose_replies(self, pattern):
        """Requests that match reach the server, but their replies never come back."""
        self.js("probe.losing = arguments[0]", pattern)

    def top(self, css, text=""):
        return self.js("return arguments[0].getBoundingClientRect().top", self.find(css, text))

    def expect_in_view(self, css, text=""):
        height = self.js("return innerHeight")
        self.until(lambda: 0 <= self.top(css, text) < height, ("in view", css, text))

    def requests(self, part):
        return [line for line in self.js("return probe.requests") if part in line]

    def downloaded(self):
        """The name and the content of the next download."""

        def finished():
            files = list(self.downloads.iterdir())
            busy = any(f.suffix in (".part", ".crdownload") or f.name[0] == "." for f in files)
            return not busy and [file for file in files if file.stat().st_size]

        (file,) = self.until(finished, "a download")
        content = file.read_bytes()
        file.unlink()
        return file.name, content

    def heard(self, action, seconds=0.7):
        """The first samples that the page plays after the action, at 16 kHz."""
        rate = self.js("return probe.record()")
        action()
        self.expect(f"probe.heard.length > {seconds * rate}", True)
        samples = self.js(f"return probe.heard.slice(0, {seconds * rate})")
        return soxr.resample(np.array(samples, "f4"), rate, RATE)

    @property
    def downloads(self):
        return self.folder / "downloads"


@pytest.fixture(scope="session", params=[_chromium, _firefox], ids=["chromium", "firefox"])
def browser(request, tmp_path_factory, programme_file):
    folder = tmp_path_factory.mktemp("browser")
    (folder / "downloads").mkdir()
    start, options, service = request.param(folder / "downloads", programme_file)
    options.enable_bidi = True
    options.unhandled_prompt_behavior = "accept"
    with start(options, service) as driver:
        probe = Path(__file__).with_name("browser_probe.js").read_text()
        driver.script.pin(probe[probe.index("() =>") :])
        yield Page(driver, folder)


@pytest.fixture
def blank(browser):
    """A page on which a script error or a blocked resource fails the test."""
    browser.resize(1200, 1100)
    yield browser
    faults = browser.js("localStorage.clear(); sessionStorage.clear(); return probe.faults")
    try:
        browser.driver.get("about:blank")
    except WebDriverException as error:
        # ChromeDriver now and then loses its hold on a page that is being left.
        if "aborted by navigation" not in str(error):
            raise
        browser.driver.get("about:blank")
    shutil.rmtree(browser.downloads)
    browser.downloads.mkdir()
    assert faults == []


@pytest.fixture
def page(blank, server):
    return blank.open(server.url)


@pytest.fixture
def result(page):
    """The page with `programme` analysed: speech from 2 s to 8 s, music from 10 s to 18 s."""
    return page.analyse()
