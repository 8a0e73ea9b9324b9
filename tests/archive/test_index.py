import errno
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
import sqlalchemy as sa

import earmark
from earmark.archive.index.indexer import Indexer
from earmark.audio.file_source import FileSource
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.errors import ProcessError
from earmark.options import Options
from earmark.processes.pool import ProcessPool
from earmark.settings import NO_KEY
from earmark.sources.origins import identify
from earmark.store.tables import arrays, contents, recordings
from support.archives import CLAPPING, eager_bundle, sound, spans, write
from support.media import LABELS, programme, wav
from support.serving import need

on_sqlite = pytest.mark.parametrize("tenant", ["sqlite"], indirect=True)


@pytest.fixture
def analysed(monkeypatch):
    """The names of the files that have been sent to a child."""
    names, analyse = [], Indexer._analyse

    def noted(self, path, name):
        names.append(name)
        return analyse(self, path, name)

    monkeypatch.setattr(Indexer, "_analyse", noted)
    return names


@contextmanager
def disk_at(folder):
    folder.mkdir(parents=True, exist_ok=True)
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"threshold": ["0.2", "music:0.9"], "min_gap": ["0"], "min_duration": ["0"]},
        {"pad": ["0.3"], "max_segment": ["speech:2"], "label": ["speech"]},
    ],
)
@on_sqlite
def test_a_stored_recording_gives_what_a_new_analysis_gives_under_any_rules(collection, options):
    collection.add({"show.wav": wav(programme())}).index()
    stored = collection.analysis("show.wav", **dict(Options(**options, scores=True, peaks=True)))
    with (collection / "show.wav").open("rb") as file:
        wanted = Options(**options, scores=True, peaks=True)
        direct = Analyser(collection.pool.bundle).analyse_file(
            file, name="show.wav", options=wanted
        )
    assert stored.segments
    for field in ("model", "segments", "totals", "scores"):
        assert getattr(stored.results[0], field) == getattr(direct.results[0], field)
    assert (stored.peaks, stored.audio) == (direct.peaks, direct.audio)


def test_a_second_run_analyses_only_what_is_new_or_changed(collection, analysed):
    assert collection.add({"a.wav": 0, "b.wav": 1, "deep/c.wav": 2}).index() == {"new": 3}
    before = collection.recordings()
    analysed.clear()
    assert collection.index() == {"unchanged": 3}
    os.utime(collection / "a.wav", (0, 86_400))
    dates = os.stat(collection / "b.wav")
    collection.add({"b.wav": 3, "d.wav": 4})
    os.utime(collection / "b.wav", ns=(dates.st_atime_ns, dates.st_mtime_ns))
    assert collection.index() == {"unchanged": 2, "changed": 1, "new": 1}
    assert sorted(analysed) == ["b.wav", "d.wav"]
    after = collection.recordings()
    assert all(after[name].id == recording.id for name, recording in before.items())
    assert after["a.wav"].date.isoformat() == "1970-01-02T00:00:00+00:00"


def test_another_bundle_analyses_again_and_leaves_the_corrections(collection, tmp_path):
    collection.add({"a.wav": 0, "b.wav": 1}).index()
    collection.correct("a.wav")
    with closing(ProcessPool(load_bundle(eager_bundle(tmp_path / "eager")), size=1)) as pool:
        assert replace(collection, pool=pool).index() == {"analysed again": 2}
    everywhere = sorted((label, 0, 4) for label in LABELS)
    assert collection.spans("b.wav") == collection.spans("a.wav", corrections=False) == everywhere
    assert collection.spans("a.wav") == CLAPPING
    assert collection.recordings()["a.wav"].totals["applause"] == 2


def test_a_moved_file_keeps_its_id_and_a_copy_gets_its_own(collection, analysed):
    collection.add({"a.wav": 0, "b.wav": 1}).index()
    first, second = collection.correct("a.wav"), collection.correct("b.wav")
    analysed.clear()
    write(collection / "sub" / "moved.wav", 0)
    (collection / "a.wav").unlink()
    write(collection / "0-copy.wav", 1)
    assert collection.index(pruning=True) == {"moved": 1, "new": 1, "unchanged": 1}
    now = collection.recordings()
    assert (now["sub/moved.wav"].id, now["b.wav"].id, len(now)) == (first, second, 3)
    assert now["sub/moved.wav"].source == str(collection / "sub" / "moved.wav")
    assert (collection.corrected(), analysed) == (["b.wav", "sub/moved.wav"], [])
    (collection / "b.wav").unlink()
    assert collection.index(pruning=True) == {"forgotten": 1, "unchanged": 2}
    assert collection.spans("0-copy.wav") == CLAPPING


@on_sqlite
def test_equal_files_follow_their_own_names_when_the_whole_folder_moves(collection, tmp_path):
    collection.add({f"{name}.wav": 0 for name in "abc"}).index()
    collection.correct("b.wav")
    before = {name: recording.id for name, recording in collection.recordings().items()}
    collection.folder.rename(tmp_path / "elsewhere")
    assert collection.index(tmp_path / "elsewhere") == {"moved": 3}
    assert {name: r.id for name, r in collection.recordings().items()} == before


def test_corrections_follow_the_sound_when_files_swap_or_overwrite_each_other(collection):
    collection.add({"a.wav": 0, "b.wav": 7}).index()
    collection.correct("a.wav")
    collection.correct("b.wav", laughing := [("laughter", 1, 2)])
    assert collection.add({"a.wav": 7, "b.wav": 0}).index() == {"changed": 2}
    assert (collection.spans("a.wav"), collection.spans("b.wav")) == (laughing, CLAPPING)
    (collection / "a.wav").replace(collection / "b.wav")
    assert collection.index() == {"moved": 1}
    assert (list(collection.recordings()), collection.spans("b.wav")) == (["b.wav"], laughing)
    collection.add({"restored.wav": 0}).index()
    assert collection.spans("restored.wav") == CLAPPING


def test_prune_forgets_deleted_files_and_folders_under_its_sources_only(collection):
    files = {"a/kept.wav": 7, "a/x.wav": 1, "a/one/y.wav": 2, "a/two/z.wav": 3, "ab/other.wav": 4}
    collection.add(files).index()
    collection.correct("a/x.wav")
    for name in ("a/x.wav", "a/one/y.wav", "ab/other.wav"):
        (collection / name).unlink()
    shutil.rmtree(collection / "a/two")
    assert collection.index(collection / "a") == {"unchanged": 1, "gone (--prune forgets them)": 3}
    assert collection.index(collection / "a", pruning=True) == {"unchanged": 1, "forgotten": 3}
    assert list(collection.recordings()) == ["a/kept.wav", "ab/other.wav"]
    collection.add({"back.wav": 1}).index()
    assert collection.corrected() == ["back.wav"]


def away(folder):
    folder.rename(folder.with_name(".away"))


def left_empty(folder):
    away(folder)
    write(folder / ".keep", b"")


def emptied(folder):
    for child in list(folder.iterdir()):
        child.rename(folder.with_name(f".{child.name}"))


def swapped(folder):
    away(folder)
    write(folder / "stranger.wav", 5)


@pytest.mark.parametrize(
    ("where", "mishap"),
    [(".", away), (".", left_empty), (".", emptied), (".", swapped), ("disk", left_empty)],
)
@on_sqlite
def test_prune_forgets_nothing_where_a_disk_may_be_away(collection, where, mishap):
    collection.add({"a.wav": 0, "disk/deep/b.wav": 1}).index()
    mishap(collection / where)
    counts = collection.index(pruning=True)
    assert {"a.wav", "disk/deep/b.wav"} <= set(collection.recordings())
    assert counts.get("out of reach") or counts == {"failed": 1}


@pytest.mark.parametrize("left", ["stray files", "no mount point", "another disk"])
@on_sqlite
def test_prune_knows_a_real_mount_whatever_is_left_in_its_place(collection, left):
    disk = collection / "disk"
    with disk_at(disk):
        collection.add({"a.wav": 0, "disk/b.wav": 1, "disk/c.wav": 2}).index()
        (disk / "c.wav").unlink()
        assert collection.index(pruning=True) == {"unchanged": 2, "forgotten": 1}
    if left == "another disk":
        with disk_at(disk):
            counts = collection.add({"disk/other.wav": 3}).index(pruning=True)
    else:
        write(disk / "not-mounted.txt", b"note") if left == "stray files" else disk.rmdir()
        counts = collection.index(pruning=True)
    assert (counts["out of reach"], "forgotten" in counts) == (1, False)


@on_sqlite
def test_a_copy_does_not_take_the_recording_of_a_disk_that_is_away(collection, tmp_path):
    collection.add({"a.wav": 0, "b.wav": 1}).index()
    first = collection.recordings()["a.wav"].id
    left_empty(collection.folder)
    assert collection.index(write(tmp_path / "desk" / "copy.wav", 0)) == {"new": 1}
    assert collection.index(tmp_path / ".away") == {"moved": 2}
    assert collection.recordings()["a.wav"].id == first


@on_sqlite
def test_a_folder_that_cannot_be_listed_is_named_and_not_pruned(collection, monkeypatch):
    collection.add({"a.wav": 0, "share/b.wav": 1}).index()
    (collection / "share/b.wav").unlink()
    scandir = os.scandir

    def failing(path):
        if path.endswith("share"):
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", failing)
        assert collection.index(pruning=True) == {"unchanged": 1, "out of reach": 1, "failed": 1}
    assert "Input/output error" in collection.summary.failures[str(collection / "share")]


@on_sqlite
def test_links_are_followed_and_no_file_is_indexed_twice(collection, tmp_path):
    collection.add({"real/a.wav": 0})
    outside = write(tmp_path / "outside" / "b.wav", 1).parent
    links = {"alias": "real", "loop": "..", "linked": outside, "twin.wav": outside / "b.wav"}
    for name, target in links.items():
        (collection / name).symlink_to(target)
    assert collection.index(collection.folder, collection / "alias") == {"new": 2}
    assert collection.index(outside) == {"unchanged": 1}
    (collection / "real").rename(tmp_path / "new-disk")
    (collection / "real").symlink_to(tmp_path / "new-disk")
    assert collection.index() == {"unchanged": 1, "moved": 1}
    away(outside)
    assert collection.index(pruning=True) == {"unchanged": 1, "failed": 2}
    assert len(collection.recordings()) == 2


def test_names_that_are_not_utf8_stay_apart(collection):
    collection.add({os.fsdecode(b"\xe9/caf\xe9.wav"): 0, os.fsdecode(b"\xe9/caf\xe8.wav"): 1})
    assert (collection.index(), collection.index()) == ({"new": 2}, {"unchanged": 2})
    os.unlink(collection / os.fsdecode(b"\xe9/caf\xe8.wav"))
    assert collection.index(pruning=True) == {"unchanged": 1, "forgotten": 1}
    (name,) = collection.recordings()
    assert name.startswith("\ufffd/caf\ufffd")


def test_bad_files_are_named_in_every_run_and_opened_only_once(collection, analysed):
    collection.add({"a.wav": 0, "broken.mp3": b"no sound" * 99, "notes.txt": b"hello"})
    rest = {"failed": 1, "skipped as not audio": 1}
    assert collection.index() == {"new": 1} | rest
    analysed.clear()
    assert collection.index() == {"unchanged": 1} | rest
    assert (list(collection.summary.failures), analysed) == ([str(collection / "broken.mp3")], [])
    assert collection.index(retry=True) == {"unchanged": 1} | rest
    assert sorted(analysed) == ["broken.mp3", "notes.txt"]
    assert collection.add({"broken.mp3": 1, "a.wav": b"?"}).index() == {"new": 1} | rest
    assert list(collection.recordings()) == ["a.wav", "broken.mp3"]


@on_sqlite
def test_a_fault_of_the_machine_ends_the_run_and_is_held_against_no_file(collection, monkeypatch):
    with closing(ProcessPool(load_bundle(), size=1)) as pool, monkeypatch.context() as patch:
        patch.setattr("sys.executable", need(shutil.which("false"), "false"))
        with pytest.raises(ProcessError):
            replace(collection.add({"a.wav": 0}), pool=pool).index()
    assert collection.index() == {"new": 1}


@on_sqlite
def test_a_file_that_is_still_being_written_is_left_for_the_next_run(collection, monkeypatch):
    analyse = Indexer._analyse
    with monkeypatch.context() as patch:
        patch.setattr(
            Indexer, "_analyse", lambda own, path, name: analyse(own, write(path, 1), name)
        )
        assert collection.add({"a.wav": sound(0, 2)}).index() == {"failed": 1}
    assert collection.index() == {"new": 1}


@on_sqlite
def test_the_stores_own_files_are_never_opened_as_recordings(collection, analysed):
    collection.index(os.path.dirname(collection.tenant.engine.url.database))
    assert not [name for name in analysed if "sqlite" in name]


def test_two_indexers_at_once_neither_lose_nor_double(collection):
    collection.add({f"{n}.wav": n for n in range(6)})
    for change in ("new", "moved"):
        with ThreadPoolExecutor() as threads:
            runs = [threads.submit(replace(collection).index, pruning=True) for _ in range(2)]
        assert sum(run.result().get(change, 0) for run in runs) == 6
        assert len(collection.recordings()) == 6
        for path in list(collection.folder.iterdir()):
            path.rename(path.with_name(f"x{path.name}"))


def test_a_key_takes_over_what_no_key_owns_and_nothing_of_another_key(collection):
    unowned, other = (
        replace(collection, tenant=replace(collection.tenant, owner=owner))
        for owner in (NO_KEY, f"{collection.tenant.owner}-other")
    )
    unowned.add({"a.wav": 0}).index()
    recording_id = unowned.correct("a.wav")
    assert collection.index() == {"given to this key": 1, "unchanged": 1}
    assert (collection.recordings()["a.wav"].id, unowned.recordings()) == (recording_id, {})
    assert (other.index(), other.corrected()) == ({"new": 1}, [])
    assert collection.spans("a.wav") == CLAPPING


def test_a_batchs_result_is_kept_once_and_an_index_restores_the_standard_rules(collection):
    path, bundle = write(collection / "a.wav", 0), collection.pool.bundle

    def kept(location, **given):
        options, engine = Options(**given), collection.tenant.engine
        with path.open("rb") as file:
            origin = identify(file, location)
            name, source = "a.wav" if location else "upload.wav", FileSource(file, options)
            findings = Analyser(bundle).find(source, name=name, options=options, keep=True)
        keep = collection.archive.keeper(origin, findings, options, bundle.manifest, {})
        with engine.begin() as connection:
            return keep(connection).id

    assert kept(None) == kept(None) != kept(str(path), pad=["1"])
    assert collection.index() == {"unchanged": 1}
    assert collection.spans("a.wav") == spans(earmark.detect(path))
    kept(str(path), threshold=["0"], label=["music"])
    assert collection.spans("a.wav") == [("music", 0, 4)]
    assert collection.index() == {"analysed again": 1}
    assert [r.source for r in collection.recordings().values()] == [str(path), None]


def test_files_of_one_name_gain_their_folders_also_when_indexed_apart(collection):
    collection.add({"2023/show.wav": 0, "2024/show.wav": 1, "2024/gala.wav": 2})
    for year in ("2023", "2024"):
        collection.index(collection / year)
    assert list(collection.recordings()) == ["2023/show.wav", "2024/show.wav", "gala.wav"]
    assert collection.index(collection / "2023") == {"unchanged": 1}
    assert collection.analysis("2023/show.wav").audio.name == "2023/show.wav"


def test_a_range_of_a_long_recording_is_read_from_its_own_chunk(collection):
    collection.add({"long.wav": sound(0, 620)}).index()
    whole = collection.analysis("long.wav", scores=True)
    with collection.tenant.writing() as connection:
        own = sa.select(contents.c.analysis).join(recordings).where(collection.tenant.owned)
        first_chunks = arrays.c.analysis.in_(own), arrays.c.start == 0
        connection.execute(arrays.update().where(*first_chunks), {"data": b"unreadable"})
    part = collection.analysis("long.wav", start=604.8, end=614.4, scores=True, peaks=True)
    scores = part.results[0].scores
    assert (scores.start, part.audio.duration, len(part.peaks.values)) == (604.8, 9.6, 600)
    assert scores.values["music"] == whole.results[0].scores.values["music"][6300:6400]
    assert part.segments
    assert all(604.8 <= s.start < s.end <= 614.4 for s in part.segments)
