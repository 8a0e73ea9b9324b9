import itertools
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from benchmarks.throughput import capacity
from docs.generate import settings_table
from support.media import ROOT

PAGES = sorted(
    page
    for pattern in ("*.md", "docs/*.md", "examples/*.md", "models/**/*.md", "training/**/*.md")
    for page in ROOT.glob(pattern)
)
HOMES_OF_FIGURES = {"accuracy.md", "benchmarks.md", "sounds.md", "talks.md"}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def numbers(text):
    return [float(number.replace(",", "")) for number in re.findall(r"\b\d[\d,]*\.?\d*\b", text)]


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "no_proxy": "*"}
    return subprocess.check_output(["sh", "-ec", script], cwd=ROOT, env=environment, text=True)


def test_the_readmes_request_gets_the_readmes_reply(server):
    (request,) = (block for block in blocks(ROOT / "README.md", "sh") if block.startswith("curl"))
    reply = json.loads(shell(request.replace("http://127.0.0.1:8000", server.url)))
    (shown,) = map(json.loads, blocks(ROOT / "README.md", "json"))
    assert (set(reply), reply["audio"]) == (set(shown), shown["audio"])
    for ours, theirs in zip(
        reply["results"][0]["segments"], shown["results"][0]["segments"], strict=True
    ):
        assert ours == pytest.approx(theirs, abs=0.2)


def test_the_readmes_command_line_example_runs():
    (example,) = (block for block in blocks(ROOT / "README.md", "sh") if "earmark detect" in block)
    assert "laughter" in shell(example.replace("./run ", ""))


@pytest.mark.slow
@pytest.mark.parametrize(
    "program",
    [pytest.param(block, id=page.name) for page in PAGES for block in blocks(page, "python")],
)
def test_python_examples_run_and_print(program):
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).strip()


def parsed(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them. A heading that comes again is numbered."""
    seen = Counter()
    for opening, heading in itertools.pairwise(parsed(page)):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children).lower()
            anchor = re.sub(r"[^\w -]", "", text).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def broken_links(page):
    parts = [part for token in parsed(page) for part in token.children or ()]
    for link in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        url = urlsplit(unquote(link))
        path = page.parent / url.path if url.path else page
        if url.scheme:
            continue
        if not path.exists() or (url.fragment and url.fragment not in anchors(path)):
            yield link


def test_the_check_of_links_notices_a_missing_page_picture_or_heading(tmp_path):
    (tmp_path / "page.md").write_text(
        "# The `--seed` flag\n\n```sh\n# Comment\n```\n\n"
        "[a](#the---seed-flag) [b](page.md#comment) ![c](c.png) [d][named] [e](https://e.org)\n\n"
        "| Table |\n| --- |\n| [f](#table) |\n\n[named]: other.md\n"
    )
    found = list(broken_links(tmp_path / "page.md"))
    assert found == ["page.md#comment", "c.png", "other.md", "#table"]


@every_page
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_each_measured_table_has_one_home_off_the_pages_for_tasks():
    homes = [
        (block, page.name)
        for page in PAGES
        for block in re.findall(r"<!-- /([\w-]+) -->", page.read_text())
        if block != "settings"
    ]
    assert {page for _, page in homes} == HOMES_OF_FIGURES
    assert len(dict(homes)) == len(homes)


def test_the_readmes_headline_quotes_the_measured_tables():
    def rows(page):
        lines = (ROOT / page).read_text().splitlines()
        return [line.split("|")[1:-1] for line in lines if line.startswith("| ")]

    *accuracy, speed = (row[1:] for row in rows("README.md") if len(row) == 3 and numbers(row[1]))
    measured = [row for row in rows("docs/accuracy.md") if len(row) == 9]
    pairs = [(*numbers(row[1]), *numbers(row[6])) for row in measured]
    assert accuracy
    for ours, yamnet in accuracy:
        assert set(zip(numbers(ours), numbers(yamnet), strict=True)) <= set(pairs)
    speeds = {row[0].strip(): numbers(row[1]) for row in rows("docs/benchmarks.md")}
    assert list(map(numbers, speed)) == [speeds["tcn"], speeds["YAMNet"]]


def test_the_table_of_capacity_follows_from_the_measured_throughput():
    text = (ROOT / "docs" / "benchmarks.md").read_text()
    speed = re.search(r"One worker on one core.*\| (\d+) times", text)[1]
    database_ms, api_ms = re.search(
        r"Processor time per item.*\| (\d+) ms and (\d+)", text
    ).groups()
    worked_out = capacity(int(speed), int(database_ms) / 1000, int(api_ms) / 1000)
    shown = re.search(r"(?s)<!-- capacity -->(.*?)<!--", text)[1]
    # The benchmark works from figures that are not yet rounded.
    assert numbers(shown) == pytest.approx(numbers(worked_out), abs=0.15)


def test_the_table_of_settings_is_current():
    assert settings_table() in (ROOT / "docs" / "deployment.md").read_text()
