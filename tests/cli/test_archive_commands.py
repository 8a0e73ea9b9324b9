import csv
import io
import json
import os
import subprocess
import sys
from functools import partial
from unittest.mock import Mock

import pytest
from typer import Typer
from typer.testing import CliRunner

from earmark.archive.tenant import Tenant
from earmark.cli.commands.corrections import corrections
from earmark.cli.commands.export import export
from earmark.cli.commands.forget import forget
from earmark.cli.commands.report import report
from earmark.cli.commands.search import search
from earmark.errors import EarmarkError, StoreError
from earmark.exports import Format
from earmark.settings import NO_KEY
from earmark.sources.bucket import Bucket
from earmark.store.database import open_database
from earmark_training.corpus import read_corpus
from support.archives import CLAPPING, Collection, sound
from support.backends import running_s3
from support.serving import earmark, eventually

FORMULA = "=1+1 [b]\x1b.wav"


@pytest.fixture
def collection(index_pool, tmp_path, monkeypatch):
    """In the store that the commands use."""
    monkeypatch.setenv("EARMARK_DATA_DIR", str(tmp_path / "data"))
    engine = open_database(None, tmp_path / "data")
    yield Collection(Tenant(engine, NO_KEY), index_pool, tmp_path.resolve() / "audio")
    engine.dispose()


@pytest.fixture
def shelf(collection):
    collection.add({"gala/a.wav": sound(0, 40), "gala/b.wav": 1, FORMULA: 2}).index()
    collection.correct("gala/a.wav", [("applause", 1, 13), ("music", 20, 39), ("speech", 30, 40)])
    collection.correct("gala/b.wav")
    collection.correct(FORMULA, [("laughter", 1, 2)])
    return collection


def run(command, *arguments):
    """In this process, which is far quicker."""
    app = Typer()
    app.command()(command)
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def test_two_commands_answer_a_question_and_leave_the_sources_alone(collection):
    collection.add({"a.wav": 0, "broken.mp3": b"?" * 99, "cover.jpg": b"?" * 99})
    before = {path: path.stat().st_ctime_ns for path in collection.folder.iterdir()}
    indexed = earmark("index", collection.folder, collection / "nowhere")
    *failures, counts = indexed.stderr.splitlines()
    assert (indexed.returncode, indexed.stdout) == (1, "")
    assert sorted(counts.split(", ")) == ["1 new", "1 skipped as not audio", "2 failed"]
    assert [line.split(": ")[0] for line in failures] == [
        str(collection / name) for name in ("broken.mp3", "nowhere")
    ]
    found = json.loads(earmark("search", "--min", "speech:1", "--format", "json").stdout)
    assert (found["name"], found["source"]) == ("a.wav", str(collection / "a.wav"))
    assert (found["duration"], found["id"]) == (4, collection.recordings()["a.wav"].id)
    assert before == {path: path.stat().st_ctime_ns for path in collection.folder.iterdir()}


def test_the_commands_load_nothing_of_the_server_and_nothing_that_windows_lacks(shelf):
    program = (
        "import sys; sys.modules['fcntl'] = None\n"
        "from earmark.cli import main\n"
        "for words in (['index', sys.argv[1]], ['search', '--segments'], ['report'], ['export']):\n"
        "    sys.argv[1:] = words\n"
        "    try: main()\n"
        "    except SystemExit as end: assert not end.code\n"
        "assert not {'alembic', 'dbos', 'fastapi', 'onnxruntime'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, shelf.folder], check=True)


def test_a_killed_index_resumes(collection):
    collection.add({f"{n:02}.wav": sound(n, 20) for n in range(40)})
    # This run cannot end: it commits what is done while it waits for its last file.
    program = (
        "import time; from earmark.archive.index.indexer import Indexer\n"
        "from earmark.cli import main\n"
        "analyse = Indexer._analyse\n"
        "Indexer._analyse = lambda *a: time.sleep(600) if a[2] == '39.wav' else analyse(*a)\n"
        "main()"
    )
    with subprocess.Popen([sys.executable, "-c", program, "index", collection.folder]) as process:
        try:
            eventually(collection.recordings)
        finally:
            process.kill()
    kept = collection.recordings()
    assert collection.index() == {"unchanged": len(kept), "new": 40 - len(kept)}
    assert kept.items() <= collection.recordings().items()


def test_search_prints_a_table_csv_or_json_and_pages(shelf):
    table = run(search, "--sort", "applause", "--limit", 2)
    assert [line.split()[4] for line in table.stdout.splitlines()] == [
        "applause",
        "0:12.0",
        "0:02.0",
    ]
    assert "--offset 2" in table.stderr
    rest = run(search, "--sort", "applause", "--offset", 2).stdout
    assert rest.splitlines()[1].endswith("=1+1 [b] .wav (corrected)")
    rows = list(csv.DictReader(io.StringIO(run(search, "--format", "CSV").stdout)))
    assert [(row["name"], row["applause"]) for row in rows[:2]] == [
        (f"'{FORMULA}", "0.0"),
        ("gala/a.wav", "12.0"),
    ]
    moments = run(search, "--segments", "--min", "applause:2", "--format", "json").stdout
    assert [(m["name"], m["start"], m["end"]) for m in map(json.loads, moments.splitlines())] == [
        ("gala/a.wav", 1, 13),
        ("gala/b.wav", 0.5, 2.5),
    ]
    assert "0:19.0" in run(search, "--segments").stdout.splitlines()[1]
    assert run(search, "--min", "music:1h").output == "Nothing matches.\n"
    assert "empty" in run(search, "--key", "another").stderr


def test_report_prints_a_table_csv_or_json(shelf):
    assert run(report).stdout.splitlines()[-1].split()[6:8] == ["0:10.0", "0:09.0"]
    _, gala = csv.DictReader(io.StringIO(run(report, "--by", "folder", "--format", "csv").stdout))
    assert (gala["folder"], gala["recordings"]) == (str(shelf / "gala"), "2")
    assert (gala["music_alone"], gala["music_under_speech"]) == ("10.0", "9.0")
    sums = json.loads(run(report, "--by", "month", "--format", "json").stdout)
    assert list(sums["total"]["totals"].values())[:4] == [10, 19, 14, 1]
    assert [row["group"] for row in sums["rows"]] == ["undated"]


def test_export_writes_any_format_from_the_store_alone(shelf, tmp_path):
    short_id = shelf.recordings()["gala/b.wav"].id[:12]
    shelf.folder.rename(tmp_path / "away")
    padded = run(export, short_id, "--format", "audacity", "--pad", "0.5").stdout
    assert padded == "0.000000\t3.000000\tapplause\n"
    for format in Format:
        assert run(export, shelf / "gala/a.wav", "--format", format).stdout.strip(), format
    ended = run(export, "--format", "youtube", "--output-dir", tmp_path / "out")
    assert (ended.exit_code, len(ended.stderr.splitlines())) == (1, 2)
    assert [path.name for path in (tmp_path / "out" / "gala").iterdir()] == ["a.youtube.txt"]
    for arguments, message in [
        (["nowhere"], "no recording"),
        (["--format", "vtt"], "Add --output-dir"),
        (["--format", "midi"], "no format 'midi'"),
        (["--pad", "musik:1"], "no label 'musik'"),
    ]:
        with pytest.raises(EarmarkError, match=message):
            run(export, *arguments)


def test_corrected_recordings_become_a_corpus_that_the_trainer_reads(collection, tmp_path):
    odd = os.fsdecode(b"caf\xe9.wav")
    files = {"a.wav": 0, odd: 1, "quiet.wav": 2, "grown.wav": 3, "gone.wav": 4, "untouched.wav": 5}
    collection.add(files).index()
    for name in ("a.wav", "caf\ufffd.wav", "grown.wav", "gone.wav"):
        collection.correct(name)
    collection.correct("quiet.wav", [])
    collection.add({"grown.wav": sound(3, 8)}).index()
    (collection / "gone.wav").unlink()
    ended = run(export, "--format", "corpus", "--output-dir", tmp_path / "corpus")
    assert (ended.exit_code, "gone.wav" in ended.stderr) == (1, True)
    clips = {clip.path.read_bytes(): clip for clip in read_corpus(tmp_path / "corpus")}
    contents = {sound(0): CLAPPING, sound(1): CLAPPING, sound(2): [], sound(3, 8): CLAPPING}
    assert clips.keys() == contents.keys()
    for content, expected in contents.items():
        assert [(s.label, s.start, s.end) for s in clips[content].spans if s.sure] == expected
    assert {s.start for s in clips[sound(3, 8)].spans if not s.sure} == {4}


def test_forget_spares_corrections_unless_forced_and_never_touches_a_file(shelf):
    with pytest.raises(EarmarkError, match="--force"):
        run(forget, shelf / "gala")
    assert run(forget, shelf / "gala", "--force").stderr == "2 recordings forgotten\n"
    assert (shelf.index(), shelf.corrected()) == ({"unchanged": 1, "new": 2}, [FORMULA])


def test_a_bucket_is_indexed_followed_and_pruned_like_a_folder(collection, tmp_path, monkeypatch):
    (tmp_path / "s3").mkdir()
    with running_s3(tmp_path / "s3") as (_, variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        bucket, index = (
            Bucket("audio"),
            partial(collection.index, "s3://audio/radio/", pruning=True),
        )
        for key, number in {"radio/a b.wav": 0, "radio/2/b.wav": 1, "radio2/c.wav": 2}.items():
            bucket.upload(key, io.BytesIO(sound(number)))
        with monkeypatch.context() as patch:
            patch.setattr(Bucket, "download", Mock(side_effect=StoreError("InvalidObjectState")))
            assert index() == {"failed": 2}
        assert (index(), index()) == ({"new": 2}, {"unchanged": 2})
        recording_id = collection.correct("a b.wav")
        bucket.upload("radio/moved.wav", io.BytesIO(sound(0)))
        bucket.delete(["radio/a b.wav", "radio/2/b.wav"])
        assert index() == {"moved": 1, "forgotten": 1}
        (moved,) = collection.recordings().values()
        assert (moved.id, moved.source) == (recording_id, "s3://audio/radio/moved.wav")
        run(export, "--format", "corpus", "--output-dir", tmp_path / "corpus")
        assert [clip.path.read_bytes() for clip in read_corpus(tmp_path / "corpus")] == [sound(0)]
        with pytest.raises(StoreError, match="the bucket's name"):
            collection.index("s3://missing/radio", pruning=True)
        bucket.delete(["radio/moved.wav"])
        assert index() == {"out of reach": 1}


def test_corrections_are_listed_exported_restored_and_forgotten(collection, tmp_path):
    collection.add({"a.wav": 0, "b.wav": 7}).index()
    collection.correct("a.wav")
    collection.correct("a.wav", [("laughter", 1, 2)])
    header, newer, older = map(
        str.split, run(corrections, collection / "a.wav").stdout.splitlines()
    )
    assert (header[0], newer[3:5], older[3:5]) == (
        "revision",
        ["corrected", "yes"],
        ["corrected", "no"],
    )
    assert "applause" in run(corrections, "--export", older[0], "--format", "csv").stdout
    run(corrections, "--restore", older[0])
    assert collection.spans("a.wav") == CLAPPING
    (collection / "a.wav").unlink()
    collection.index(pruning=True)
    detached = json.loads(run(corrections, "--detached", "--format", "json").stdout)
    assert (detached["name"], detached["segments"][0]["label"]) == ("a.wav", "applause")
    run(corrections, "--detached", "--format", "audacity", "--output-dir", tmp_path / "out")
    assert "applause" in (tmp_path / "out" / f"a-{detached['id']}.txt").read_text()
    with pytest.raises(EarmarkError, match="--force"):
        run(forget, detached["recording"][:12])
    run(forget, detached["recording"][:12], "--force")
    assert "Nothing has been corrected" in run(corrections).stderr
