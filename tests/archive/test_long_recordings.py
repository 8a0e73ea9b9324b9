"""What is computed from a recording is never held whole, and comes out as if it had been."""

import errno
import gc
import os
import pickle
import tempfile
import tracemalloc
from functools import partial

import numpy as np
import psutil
import pytest

from earmark import Archive
from earmark.archive import changes, edges
from earmark.archive.corrections import alignment
from earmark.archive.index.entries import Entry, keep, result_of
from earmark.arrays import TimedArray
from earmark.audio.array_source import ArraySource
from earmark.clock import FRAME_SAMPLES, STEP_SECONDS
from earmark.detection import spool
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.detection.findings import FINGERPRINT, LEVELS, Findings, scores_name
from earmark.detection.peaks import PeakCollector
from earmark.detection.sounds import FoundSounds
from earmark.detection.spool import Spool, SpooledRows
from earmark.errors import Blame, DiskFullError, ProcessError
from earmark.options import Options
from earmark.processes.findings_job import FindingsJob
from earmark.processes.messages import Job
from earmark.sources.origins import Origin
from earmark.store import encoding
from earmark.store.analyses import add_analyses, copy_chunks, read_arrays
from earmark.store.encoding import Document, pack
from support.analyses import analysis
from support.archives import segments, write
from support.feeds import manifest
from support.media import LABELS, RATE, flac, programme
from support.serving import eventually

HOUR = 37_500  # steps
TCN = Options(model=("tcn",))
# With these, the arrays of a quarter of an hour are more than a spool holds in memory.
MANY_LABELS = TCN.changed(label=[*LABELS, *manifest().net.sound_rules])
LONG_JOB = FindingsJob(Job("long", MANY_LABELS, np.inf), keep=True)
on_sqlite = pytest.mark.parametrize("tenant", ["sqlite"], indirect=True)


def peak_bytes(work):
    gc.collect()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def growth(short, long):
    short()  # what is loaded once
    return peak_bytes(long) - peak_bytes(short)


def nameless_files(pid=None):
    """In the temporary folder."""
    folder, links = f"/proc/{pid or os.getpid()}/fd", []
    for name in os.listdir(folder):
        if os.path.exists(path := f"{folder}/{name}"):
            links.append(os.readlink(path))
    return [x for x in links if x.startswith(tempfile.gettempdir()) and x.endswith("(deleted)")]


@pytest.fixture
def all_on_disk(monkeypatch):
    monkeypatch.setattr(spool, "_HELD_BYTES", 0)
    monkeypatch.setattr(spool, "_PAGE_BYTES", 4000)


@pytest.fixture(scope="module")
def analyser():
    return Analyser(load_bundle())


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "long.flac"
    return write(path, flac(np.resize(programme(), 15 * 60 * RATE)))


def findings_of(steps, *, busy=False):
    """With noise for arrays, which cannot be compressed. Only if `busy` does it reach a rule."""
    rng, model = np.random.default_rng(steps), manifest().models[0].name
    scores, levels = rng.integers(0, 150, (steps, 4)), rng.integers(0, 60, (steps, 1))
    if busy:
        scores += np.repeat(rng.integers(0, 850, (steps // 9 + 1, 4)), 9, axis=0)[:steps]
        levels += np.repeat(rng.integers(0, 140, (steps // 30 + 1, 1)), 30, axis=0)[:steps]
    plain = analysis("long.wav", [], [model], duration=round((steps - 0.5) * STEP_SECONDS, 3))
    result = plain.results[0].model_copy(update={"totals": dict.fromkeys(LABELS, 0)})
    arrays = {
        scores_name(model): scores.astype(np.uint16),
        LEVELS: levels.astype(np.uint8),
        FINGERPRINT: rng.integers(100, 200, (steps, 8), np.uint8),
    }
    return Findings(
        plain.model_copy(update={"results": [result], "bundle": "given"}),
        {name: TimedArray(0, STEP_SECONDS, values) for name, values in arrays.items()},
    )


def stored(tenant, findings, options=TCN):
    origin = Origin(f"/{os.urandom(8).hex()}", "", "", 0.0, os.urandom(16).hex())
    entry = Entry(tenant.owner, "long", "", origin, result_of(findings, options, manifest()), None)
    with tenant.writing() as connection:
        return keep(connection, entry).id


@pytest.mark.usefixtures("all_on_disk")
def test_an_analysis_for_the_archive_needs_no_more_memory_for_a_longer_recording(analyser):
    def find(minutes):
        source = ArraySource([np.zeros(60 * RATE, np.float32)] * minutes, RATE, TCN)
        found = analyser.find(source, name="", options=TCN, keep=True, spool=Spool())
        assert found.arrays[FINGERPRINT].length == 625 * minutes

    # The smallest of its arrays but the levels would take 64 kB.
    assert growth(partial(find, 8), partial(find, 24)) < 50_000


@pytest.mark.usefixtures("all_on_disk")
def test_arrays_that_have_been_on_disk_are_the_same(analyser, monkeypatch):
    def find(**given):
        source = ArraySource([programme()] * 3, RATE, Options())
        found = analyser.find(source, name="", options=Options(), keep=True, **given)
        return {name: (x.start, x.hop, x.values) for name, x in found.arrays.items()}

    on_disk = find(spool=(own := Spool()))
    assert own.written
    monkeypatch.undo()
    np.testing.assert_equal(on_disk, find())


@pytest.mark.usefixtures("all_on_disk")
def test_any_range_of_spooled_rows_is_that_of_the_array():
    values, rows = np.arange(6000, dtype=np.uint16).reshape(-1, 3), SpooledRows(Spool())
    for part in np.split(values, [0, 1, 670, 670, 1999]):
        rows.extend(part)
    for first in (0, 1, 666, 667, 1333, 1999, 2000, 3000):
        for end in (0, 1, 666, 667, 1334, 2000, 3000):
            np.testing.assert_array_equal(rows.read(first, end), values[first:end])


@pytest.mark.usefixtures("all_on_disk")
def test_the_waveform_of_a_longer_recording_needs_no_more_memory(monkeypatch):
    monkeypatch.setattr("earmark.detection.peaks._MOST_PEAKS", 1000)

    def collect(minutes):
        collector, block = PeakCollector(), np.full(3750 * FRAME_SAMPLES, 0.5, np.float32)
        for minute in range(minutes):
            block[0] = 1 if minute == 9 else 0.5
            collector.push(block)
        peaks = collector.finish(0)
        assert peaks.end == pytest.approx(60 * minutes, abs=2 * peaks.hop)
        assert np.flatnonzero(peaks.values == 100).tolist() == [int(540 / peaks.hop + 1e-6)]

    assert growth(partial(collect, 10), partial(collect, 40)) < 100_000  # all would be 450 kB


@pytest.mark.parametrize("options", [TCN, TCN.changed(pad=["1"])], ids=["plain", "padded"])
def test_storing_and_refreshing_need_no_more_memory_for_a_longer_recording(tenant, options):
    def store(findings):
        recording = stored(tenant, findings, options)
        with tenant.writing() as connection:
            changes.refresh(connection, recording)

    short, long = (partial(store, findings_of(hours * HOUR)) for hours in (4, 8))
    assert growth(short, long) < 300_000  # the further scores alone are 1.2 MB


def test_a_long_analysis_is_copied_whole_and_in_level_memory(tenant):
    short, long = (findings_of(hours * HOUR) for hours in (6, 12))
    packed = [pack(Document(analysis=x.analysis), x.arrays) for x in (short, long)]
    with tenant.writing() as connection:
        numbers = add_analyses(connection, packed)
        assert growth(*(partial(copy_chunks, connection, x) for x in numbers)) < 500_000
        assert sorted(copy_chunks(connection, numbers[1])) == sorted(packed[1].chunks)
        for name, array in read_arrays(connection, numbers[1]).items():
            np.testing.assert_array_equal(array.values, long.arrays[name].values)
        assert copy_chunks(connection, numbers[1] + 1) is None


@pytest.mark.parametrize("steps", [6250, 6251, 8125, 12_500, 12_503, 20_000])
def test_edges_and_silence_are_found_in_chunks_as_in_one_piece(steps, monkeypatch):
    findings, rng = findings_of(steps, busy=True), np.random.default_rng(0)
    sides = [rng.integers(0, 999, (rows, 4)).astype("<u2").tobytes() for rows in (261, 42)]

    def heard():
        result = result_of(findings, TCN.changed(pad=["1"]), manifest())
        return edges.heard_in(result.document, result.packed.chunks.named, None, tuple(sides))

    in_chunks = heard()
    assert in_chunks.silence
    monkeypatch.setattr(encoding, "_CHUNK_S", 1e6)
    assert in_chunks == heard()


@on_sqlite
def test_a_long_recording_that_was_analysed_with_padding_is_kept_without(tenant):
    recording = stored(tenant, findings_of(20_000, busy=True), TCN.changed(pad=["1"]))
    archive = Archive.of(tenant.engine, tenant.owner)
    # A limit that splits nothing has the segments found again in the whole scores.
    kept, again = (archive.get(recording, **x).segments for x in ({}, {"max_segment": 3000}))
    assert len(kept) > 100
    assert kept == again


def test_corrections_follow_a_long_recording_in_little_memory_and_as_in_one_piece(monkeypatch):
    def align(values, shorter):
        sounds = ({FINGERPRINT: TimedArray(0, STEP_SECONDS, x)} for x in (values, shorter))
        return alignment.align(*sounds)

    def edited(steps):
        values = findings_of(steps).arrays[FINGERPRINT].values
        return partial(align, values, np.delete(values, slice(4090, 4590), axis=0))

    # The levels of one sound alone would grow by 2.4 MB.
    assert growth(edited(HOUR // 2), edited(5 * HOUR // 2)) < 1_500_000
    in_blocks = edited(13_000)()
    assert [match.offset for match in in_blocks] == [0, -48]
    monkeypatch.setattr(alignment, "_STEPS_AT_ONCE", 10**6)
    monkeypatch.setattr(alignment, "_WINDOWS_AT_ONCE", 10**6)
    assert in_blocks == edited(13_000)()


def test_segments_come_from_a_child_unchanged_and_in_little_memory():
    spans = [("music", step / 7, step / 7 + 0.1) for step in range(5000)]
    plain = findings_of(10).analysis
    results = [plain.results[0].model_copy(update={"segments": x}) for x in (segments(spans), [])]
    named = FoundSounds(segments=segments([("dog", 1, 2)]))
    sent = Findings(plain.model_copy(update={"results": results}), {}, named)
    assert pickle.loads(pickle.dumps(sent)) == sent
    assert peak_bytes(lambda: pickle.loads(pickle.dumps(sent))) < 500 * len(spans)


def test_a_child_hands_its_arrays_over_in_a_file_that_has_no_name_and_ends_with_them(
    index_pool, long_file, analyser
):
    before = nameless_files()
    with index_pool.lease() as process:
        findings = LONG_JOB.run_in(process, long_file, abandoned=lambda: False)
    assert len(nameless_files()) == len(before) + 1
    with long_file.open("rb") as file:
        expected = LONG_JOB.run(analyser, [file], lambda *_: None)
    for name, array in expected.arrays.items():
        np.testing.assert_array_equal(findings.arrays[name].values, array.values)
    del findings
    assert nameless_files() == before


def test_a_full_temporary_disk_is_the_machines_fault_and_the_child_lets_go_of_its_file(
    index_pool, long_file
):
    with index_pool.lease() as process:
        child = psutil.Process(process._process.pid)
        before = child.rlimit(psutil.RLIMIT_FSIZE)
        child.rlimit(psutil.RLIMIT_FSIZE, (40_000, before[1]))
        try:
            with pytest.raises(DiskFullError, match="Free some space, or set TMPDIR") as raised:
                LONG_JOB.run_in(process, long_file, abandoned=lambda: False)
        finally:
            child.rlimit(psutil.RLIMIT_FSIZE, before)
    assert raised.value.blame is Blame.MACHINE
    # Its output may go to a file of the test run's.
    eventually(lambda: set(nameless_files(child.pid)) <= set(nameless_files()))


@pytest.mark.usefixtures("all_on_disk")
def test_a_temporary_folder_that_is_gone_is_the_machines_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(ProcessError, match=f"{os.strerror(errno.ENOENT)}.*set TMPDIR"):
        Spool().add(b"rows")
