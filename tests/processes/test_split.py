"""A long file that is spread over cores gives what one core gives."""

import io
import os
import tempfile
import threading
from contextlib import closing

import numpy as np
import pytest

from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.detection.part_scores import join_parts, plan_parts, score_part
from earmark.detection.parts import Part
from earmark.errors import DecoderFailedError, ProcessError
from earmark.options import Options
from earmark.processes.messages import Job
from earmark.processes.pool import ProcessPool
from earmark.processes.process import AnalysisProcess
from earmark.processes.split import analyse_on_idle_cores
from earmark.progress import unheeded
from support.media import encode, long_silence, programme, resampled, wav

ANALYSER = Analyser(load_bundle())
OPTIONS = Options(model=["tcn"], scores=True, peaks=True)
# 160 s, parted within a segment, and so late that the second part must skip.
SHOW = np.tile(programme(), 8)
PARTS = [Part(0, 1500), Part(1500, None)]


def in_parts(content, options):
    common = {"name": "x", "options": options, "max_duration_s": 1e9, "on_progress": unheeded}
    scored = [score_part(ANALYSER, io.BytesIO(content), part, **common) for part in PARTS]
    return join_parts(ANALYSER, scored, options, total_s=1)


def findings(analysis):
    return analysis.model_dump(
        exclude={"timing": True, "results": {"__all__": {"timing", "scores"}}}
    )


@pytest.mark.parametrize(
    ("format", "codec", "rate", "options"),
    [
        ("wav", "pcm_s16le", 16_000, OPTIONS.changed(model=["tcn", "gmm"], end=155)),
        ("mp3", "libmp3lame", 22_050, OPTIONS.changed(pad=["0.3"], max_segment=["4"])),
        ("ogg", "flac", 11_025, OPTIONS),
    ],
)
def test_parts_join_into_the_analysis_of_the_whole(format, codec, rate, options):
    mono = resampled(SHOW, rate)
    content = encode(np.stack([mono, -mono]), format=format, codec=codec, rate=rate)
    joined = in_parts(content, options)
    whole = ANALYSER.analyse_file(io.BytesIO(content), name="x", options=options)
    assert findings(joined) == findings(whole)
    for ours, theirs in zip(joined.results, whole.results, strict=True):
        for label, scores in theirs.scores.values.items():
            np.testing.assert_allclose(ours.scores.values[label], scores, atol=0.0011)


def test_parts_are_not_joined_where_damage_has_shifted_the_sound():
    content = bytearray(encode(resampled(SHOW, 8000), format="flac", codec="flac", rate=8000))
    content[20_000:20_300] = bytes(300)
    whole = ANALYSER.analyse_file(io.BytesIO(content), name="x", options=OPTIONS)
    assert whole.audio.duration < 160
    assert in_parts(content, OPTIONS) is None


@pytest.mark.parametrize(
    ("options", "limit_s", "count"),
    [({}, 1e9, 3), ({"end": 1300}, 1e9, 2), ({"start": 1}, 1e9, 1), ({}, 3600, 1)],
)
def test_only_a_long_range_from_the_start_and_within_the_limit_is_divided(options, limit_s, count):
    file = io.BytesIO(long_silence(2))
    assert len(plan_parts(file, Options(**options), max_duration_s=limit_s, most=3)) == count


def test_two_processes_read_one_upload_each_at_its_own_position(monkeypatch):
    content = wav(np.tile(resampled(programme(), 8000), 61), 8000)
    tasks, shares, run = [], [], AnalysisProcess.run

    def watched(process, task, *files, **named):
        tasks.append(type(task).__name__)
        return run(process, task, *files, **named)

    monkeypatch.setattr(AnalysisProcess, "run", watched)
    with closing(ProcessPool(ANALYSER.bundle, size=2)) as pool, tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        job = Job("x", OPTIONS, 1e9)
        spread = analyse_on_idle_cores(
            pool, job, file, abandoned=lambda: False, cores=2, on_progress=shares.append
        )
        assert os.lseek(file.fileno(), 0, os.SEEK_CUR) == 0
    # Two parts, and no second pass over the whole.
    assert tasks == ["_Plan", "_Score", "_Score", "_Join"]
    assert min(shares) < 0.5 <= max(shares) == 1
    whole = ANALYSER.analyse_file(io.BytesIO(content), name="x", options=OPTIONS)
    assert findings(spread) == findings(whole)


@pytest.mark.parametrize("fault", [DecoderFailedError, ProcessError])
def test_a_process_that_fails_ends_the_other_parts_at_once(monkeypatch, tmp_path, fault):
    (file := tmp_path / "long.flac").write_bytes(long_silence(10))
    finished, run = [], AnalysisProcess.run

    def failing(process, task, *files, **named):
        if hasattr(task, "part") and task.part.first:
            raise fault("the second part")
        result = run(process, task, *files, **named)
        finished.append(type(task).__name__)
        return result

    monkeypatch.setattr(AnalysisProcess, "run", failing)
    job = Job("x", OPTIONS, 1e9)
    with closing(ProcessPool(ANALYSER.bundle, size=2)) as pool, pytest.raises(fault):
        analyse_on_idle_cores(pool, job, file, abandoned=lambda: False, cores=2)
    assert finished == ["_Plan"]


def test_a_spare_process_keeps_no_request_waiting():
    with closing(ProcessPool(ANALYSER.bundle, size=1)) as pool, pool.spares(1):
        request = threading.Thread(target=pool.prove, daemon=True)
        request.start()
        request.join(120)
        assert not request.is_alive()
