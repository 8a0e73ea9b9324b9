"""What programs can rely on, as plain data: flags, settings, Python names and outputs.

To pin a release, run this module in its checkout, with its Python:
`PYTHONPATH=tests python -m support.surface 0.3`.
"""

import csv
import inspect
import io
import json
import re
import shlex
import shutil
import sys
import tempfile
import zipfile
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import typer
from pydantic import BaseModel
from websockets.sync.client import connect

import earmark
import earmark_models
from earmark.audio.file_source import read_samples
from earmark.cli import _commands_for
from earmark.settings import Settings
from support import serving
from support.corpora import open_clips, show_with_siren, siren, write_classes
from support.media import EXAMPLE, FIXTURES, pcm16, wav

PUBLIC_MODULES = ("earmark", "earmark_training.hybrid", "earmark_models")
# Members that only Earmark's own code uses, and that the manual does not offer.
INTERNAL = {"Archive": {"of", "audio", "keeper", "settle"}, "EarmarkError": {"blame", "tries"}}
# Lists what a caller must give. It may only shrink, where all else may only grow.
NEEDS = "needs"


def commands():
    app = typer.Typer()
    for name, function in _commands_for([]).items():
        app.command(name)(resolve_name(function))
    return typer.main.get_command(app).commands


def flags():
    return {name: _command(command.params) for name, command in commands().items()}


def _command(parameters):
    arguments = [p for p in parameters if p.param_type_name == "argument"]
    spelled = {f"argument {place}": p for place, p in enumerate(arguments, 1)} | {
        spelling: p
        for p in parameters
        if p not in arguments
        for spelling in (*p.opts, *p.secondary_opts)
    }
    needs = [spelling for spelling, p in spelled.items() if p.required]
    return {spelling: _flag(p) for spelling, p in spelled.items()} | {NEEDS: needs}


def _flag(parameter):
    """What a flag cannot do is left out, so that it may learn it."""
    abilities = {
        "repeats": parameter.multiple or parameter.nargs != 1,
        "variable": parameter.envvar,
    }
    limits = {
        "enum": [str(choice) for choice in getattr(parameter.type, "choices", ())] or None,
        "minimum": getattr(parameter.type, "min", None),
        "maximum": getattr(parameter.type, "max", None),
    }
    return {name: value for name, value in abilities.items() if value} | {
        "takes_value": not getattr(parameter, "is_flag", False),
        "default": None if parameter.default is None else str(parameter.default),
        "values": {name: limit for name, limit in limits.items() if limit is not None},
    }


def settings():
    return {
        f"EARMARK_{name.upper()}": None if field.default_factory else field.default
        for name, field in Settings.model_fields.items()
    }


def python_names():
    modules = map(import_module, PUBLIC_MODULES)
    return {
        f"{module.__name__}.{name}": _described(getattr(module, name))
        for module in modules
        for name in getattr(module, "__all__", ["FOLDER"])
    }


def _described(value):
    if inspect.isfunction(value):
        return _function(inspect.signature(value).parameters.values())
    if not inspect.isclass(value):
        return {}
    own = {
        name: _described(getattr(member, "__func__", member))
        for owner in reversed(value.__mro__)
        if owner.__module__.startswith("earmark")
        for name, member in vars(owner).items()
        if name == "__init__" or not name.startswith(("_", "model_", "set_"))
        if name not in INTERNAL.get(owner.__name__, ())
    }
    return own | {name: {} for name in value.model_fields} if issubclass(value, BaseModel) else own


def _function(parameters):
    described = {NEEDS: []}
    for place, p in enumerate(parameters):
        described[p.name] = {"position": place} if p.kind is p.POSITIONAL_OR_KEYWORD else {}
        if p.default is not p.empty:
            described[p.name]["default"] = (
                "callable" if inspect.isfunction(p.default) else repr(p.default)
            )
        elif p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            described[NEEDS].append(p.name)
    return described


def shape(value):
    """The fields of a JSON value and their kinds. A field that is null may hold anything later."""
    if isinstance(value, dict):
        return {key: shape(field) for key, field in value.items() if field is not None}
    if isinstance(value, list):
        return list({json.dumps(s): s for s in map(shape, value)}.values())
    return "number" if type(value) in (int, float) else type(value).__name__


def _lines(text):
    return shape([json.loads(line) for line in text.splitlines()])


def _columns(text):
    return next(csv.reader(io.StringIO(text)))


def _places(text):
    """For a table whose order of columns the manual states."""
    return {column: place for place, column in enumerate(_columns(text))}


def command_outputs(work):
    """The fields and columns that the commands write, which the OpenAPI document does not hold."""

    def run(*arguments, **options):
        done = serving.earmark(*arguments, env={"EARMARK_DATA_DIR": str(work / "data")}, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (work / "shows").mkdir()
    show = shutil.copy(EXAMPLE, work / "shows")
    corpus = write_classes(work / "corpus", {"speech": open_clips("speech")[:1]})
    tcn, as_json, as_csv = ("--model", "tcn"), ("--format", "json"), ("--format", "csv")
    indexed = run("index", show, "--started-at", "2025-11-30 07:00", *as_json)
    with earmark.Archive(work / "data") as archive:
        archive.mark(show, "welcome", present=[(2, 6)])
    run("cut", show, "--keep", "speech", "--manifest", "--output-dir", work / "dataset")
    run("cut", show, "--keep", "laughter", "--clips", "--output-dir", work / "cut")
    (time_map,) = (work / "cut").glob("*.map.json")
    evaluation = run("evaluate", corpus, *tcn, *as_json, "--report", work / "report.html")
    with EXAMPLE.open("rb") as pipe:
        events = run("detect", "-", *as_json, stdin=pipe)
    found = {
        "detect json": _lines(run("detect", show, *tcn, *as_json, "--scores", "--peaks")),
        "detect csv": _places(run("detect", show, *as_csv)),
        "detect -": _lines(events),
        "index json": _lines(indexed),
        "dataset": _lines((work / "dataset" / "manifest.jsonl").read_text()),
        "time map": shape(json.loads(time_map.read_text())),
        "export json": shape(json.loads(run("export", *as_json))),
        "evaluate json": shape(json.loads(evaluation)),
        "report json": shape(json.loads(run("report", *as_json))),
        "report csv": _columns(run("report", *as_csv)),
        "report --by month csv": _columns(run("report", "--by", "month", *as_csv)),
        "report --by day csv": _columns(run("report", "--by", "day", *as_csv)),
    }
    searches = ("search", "search --segments", "search --like show.mp3#t=2,6")
    for command in (*searches, "search --segments --sort time", "corrections", "labels"):
        found[f"{command} json"] = _lines(run(*command.split(), *as_json))
        found[f"{command} csv"] = _columns(run(*command.split(), *as_csv))
    return found


def server_outputs(server):
    """What the server writes beside the JSON replies that the OpenAPI document describes."""
    files = {"files": ("show.mp3", EXAMPLE.read_bytes())}
    batch = server.http.post("/v1/batches?model=tcn&wait=100&keep=true", files=files).json()
    results = server.http.get(f"/v1/batches/{batch['id']}/results?format=csv").content
    server.http.post("/v1/detect?model=tcn", content=EXAMPLE.read_bytes())
    with connect(f"ws://127.0.0.1:{server.port}/v1/stream?sample_rate=16000", proxy=None) as socket:
        socket.send(pcm16(read_samples(EXAMPLE)[:160_000]))
        socket.send('{"type": "end"}')
        events = [json.loads(event) for event in socket]
    refusals = {
        "not audio": server.detect(b"<html>" * 99),
        "bad option": server.detect(EXAMPLE.read_bytes(), threshold=2),
        "unknown model": server.detect(EXAMPLE.read_bytes(), model="none"),
        "unknown batch": server.http.get(f"/v1/batches/{32 * '0'}"),
        "unknown recording": server.http.get(f"/v1/recordings/{32 * '0'}"),
    }
    series = re.findall(r"# TYPE (earmark_.*)", server.http.get("/metrics").text)
    with zipfile.ZipFile(io.BytesIO(results)) as archive:
        return {
            "index.csv": _places(archive.read("index.csv").decode()),
            "report csv": _columns(server.http.get("/v1/report?format=csv").text),
            "stream": {event["type"]: shape(event) for event in events},
            "refusals": {
                name: f"{r.status_code} {r.json()['code']}" for name, r in refusals.items()
            },
            "metrics": sorted(kind for kind in series if "_created " not in kind),
        }


def segments(bundle, work):
    """Those of every model of a bundle, in a show that ends with a siren."""
    (work / "x.wav").write_bytes(wav(show_with_siren()))
    return {
        result.model: [[s.label, s.start, s.end, s.confidence] for s in result.segments]
        for result in earmark.detect(path=work / "x.wav", bundle=bundle).results
    }


def examples(root):
    """The manual's Python programs, and the arguments of its commands."""
    manual = "".join(p.read_text() for p in [root / "README.md", *sorted(root.glob("docs/*.md"))])
    scripts = "".join(re.findall(r"(?s)```sh\n(.*?)```", manual)).replace("\\\n", "")
    lines = re.findall(r"(?m)(?:^| )earmark ([^|>&\n]+)", scripts)
    return {
        "python": re.findall(r"(?s)```python\n(.*?)```", manual),
        "commands": sorted({shlex.join(shlex.split(line, comments=True)) for line in lines}),
    }


def pin(folder, work):
    root = Path(earmark.__file__).parents[2]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with serving.Server(work / "server") as server:
        outputs = {"commands": command_outputs(work), "server": server_outputs(server)}
    sirens = write_classes(work / "sirens", {"siren": [siren(seed) for seed in range(5)]})
    extended = work / "extended"
    serving.earmark("train", sirens, "--extend", "--hours", 0.2, "--output", extended, check=True)
    for name, bundle in (("shipped", earmark_models.FOLDER), ("extended", extended)):
        (folder / name).mkdir()
        for path in bundle.iterdir():
            if path.name == "manifest.json" or not (earmark_models.FOLDER / path.name).exists():
                shutil.copy(path, folder / name)
        (folder / f"{name}-segments.json").write_text(json.dumps(segments(bundle, work)) + "\n")
    surface = {"flags": flags(), "settings": settings(), "python": python_names(), **outputs}
    (folder / "surface.json").write_text(json.dumps(surface, indent=1) + "\n")
    (folder / "analysis.json").write_text(earmark.detect(EXAMPLE).export("json"))
    shutil.copy(earmark.cut(EXAMPLE, work / "speech", keep="speech").map_path, folder / "map.json")
    shutil.copy(root / "openapi.json", folder)
    (folder / "examples.json").write_text(json.dumps(examples(root), indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        pin(FIXTURES / f"release-{sys.argv[1]}", Path(temporary))
