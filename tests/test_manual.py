import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs.generate import settings_table
from support.media import ROOT

PAGES = [
    ROOT / "README.md",
    ROOT / "NOTICE.md",
    *ROOT.glob("docs/*.md"),
    *ROOT.glob("models/*/*.md"),
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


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


@pytest.mark.parametrize("program", [block for page in PAGES for block in blocks(page, "python")])
def test_python_examples_run_and_print(program):
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_table_of_settings_is_current():
    assert settings_table() in (ROOT / "docs" / "deployment.md").read_text()
