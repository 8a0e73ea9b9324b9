"""The page's code without a browser: how its modules import each other, and its pure functions."""

import graphlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from earmark.server import web
from support.serving import need

STATIC = Path(web.__file__).resolve().parent / "static"
# From this version on, node reads a .js file as a module without a package.json.
OLDEST_NODE = (20, 19)
MAY_IMPORT = {
    "state": {"state"},
    "api.js": {"state"},
    "sound": {"state", "api.js", "sound"},
    "actions": {"state", "api.js", "sound", "actions"},
    "views": {"state", "actions", "views", "vendor"},
    "main.js": {"state", "api.js", "actions", "views"},
}


@pytest.fixture(scope="module")
def imports():
    def of(module):
        paths = re.findall(r'\b(?:from |import\(?\s?)"(\.[^"]+)"', module.read_text("utf-8"))
        return {(module.parent / path).resolve().relative_to(STATIC) for path in paths}

    own = [module for module in STATIC.rglob("*.js") if module.parent.name != "vendor"]
    found = {module.relative_to(STATIC): of(module) for module in own}
    assert found[Path("main.js")]
    return found


@pytest.fixture(scope="module")
def node():
    what = f"node {'.'.join(map(str, OLDEST_NODE))} or later"
    program = need(shutil.which("node"), what)
    version = subprocess.check_output([program, "--version"], text=True)
    need(tuple(map(int, re.findall(r"\d+", version))) >= OLDEST_NODE, what)
    return program


def test_no_modules_import_each_other_in_a_circle(imports):
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" <- ".join(map(str, error.args[1])))


def test_each_folder_imports_only_from_those_below_it(imports):
    upward = [
        f"{module} imports {other}"
        for module, others in imports.items()
        for other in others
        if other.parts[0] not in MAY_IMPORT[module.parts[0]]
    ]
    assert upward == []


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).with_name("unit").glob("*.test.js")), ids=lambda file: file.name
)
def test_the_pure_functions_keep_their_promises(node, file):
    ended = subprocess.run([node, "--test", file], capture_output=True, text=True, timeout=120)
    assert ended.returncode == 0, ended.stdout + ended.stderr
