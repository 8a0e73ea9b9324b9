import io
import itertools
import json
import multiprocessing
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

import earmark
import earmark_models
from support.media import (
    EXAMPLE,
    LABELS,
    RATE,
    difference_s,
    encode,
    pcm16,
    programme,
    resampled,
    wav,
)

DETECTOR = earmark.Detector(model="tcn")
INTEGERS = np.frombuffer(pcm16(programme()), "<i2")
FLOATS = INTEGERS / 32768


class Unseekable(io.RawIOBase):
    def __init__(self, content):
        self.readinto = io.BytesIO(content).readinto

    def readable(self):
        return True


class FailingDisk(io.BytesIO):
    def read(self, size=-1):
        if size and self.tell() >= self.fails_at:
            raise OSError(5, "Input/output error")
        return super().read(size)


class Decoder:
    """What `datasets` makes of TorchCodec's AudioDecoder."""

    metadata = SimpleNamespace(path="clips/talk.wav")

    def __init__(self, data=None):
        self.data = data

    def get_all_samples(self):
        if self.data is None:
            raise RuntimeError("No audio frames were decoded")
        return SimpleNamespace(data=self.data, sample_rate=RATE)


def closed_file():
    with EXAMPLE.open("rb") as file:
        return file


@pytest.fixture(scope="module")
def analysis(programme_file):
    return earmark.detect(programme_file, scores=True, peaks=True)


@pytest.mark.parametrize("wrap", [bytes, bytearray, memoryview, io.BytesIO, Unseekable])
def test_a_files_content_gives_the_segments_of_its_path(analysis, wrap):
    assert DETECTOR.detect(wrap(wav(programme()))).segments == analysis.segments != []


def test_a_stream_that_cannot_seek_may_keep_its_index_at_the_end():
    content = encode(programme(), format="ipod", codec="aac")
    assert DETECTOR.detect(Unseekable(content)).segments == DETECTOR.detect(content).segments != []


def test_an_open_file_is_read_whole_and_left_as_it_was(analysis, programme_file):
    with programme_file.open("rb") as file:
        file.seek(100)
        found = earmark.detect(file)
        assert (found.segments, found.audio, file.tell()) == (
            analysis.segments,
            analysis.audio,
            100,
        )


@pytest.mark.parametrize(
    "array",
    [
        INTEGERS,
        INTEGERS.astype(">i2"),
        INTEGERS.astype("i4") << 16,
        (INTEGERS.astype("i4") + 32768).astype("u2"),
        FLOATS,
        FLOATS.astype("f4"),
        FLOATS[None],
        FLOATS[:, None],
        np.stack([INTEGERS, INTEGERS]),
        np.stack([FLOATS, FLOATS], axis=1),
        np.stack([FLOATS, -FLOATS], axis=1),
        FLOATS.tolist(),
    ],
)
def test_an_array_of_any_type_and_layout_gives_the_segments_of_the_file(analysis, array):
    before = np.copy(array)
    found = DETECTOR.detect(array, sample_rate=RATE)
    assert (found.segments, found.audio.duration) == (analysis.segments, 20)
    np.testing.assert_array_equal(array, before)


@pytest.mark.parametrize(
    "array", [INTEGERS.tolist(), INTEGERS.astype("i4"), INTEGERS.astype("f4"), FLOATS.astype("f2")]
)
def test_samples_need_not_fill_the_range_of_their_type(analysis, array):
    assert difference_s(DETECTOR.detect(array, RATE).segments, analysis.segments) < 0.3


@pytest.mark.parametrize(
    ("audio", "name"),
    [
        ({"path": "clips/talk.wav", "array": FLOATS, "sampling_rate": RATE}, "talk.wav"),
        ({"path": None, "array": np.stack([FLOATS, FLOATS]), "sampling_rate": RATE}, "audio"),
        ({"raw": FLOATS, "sampling_rate": RATE}, "audio"),
        ({"path": "talk.wav", "bytes": wav(programme())}, "talk.wav"),
        ({"path": None, "bytes": wav(programme())}, "audio"),
        (Decoder(FLOATS[None]), "talk.wav"),
    ],
    ids=itertools.count(),
)
def test_hugging_face_audio_gives_the_segments_of_its_file(analysis, audio, name):
    found = DETECTOR.detect(audio)
    assert (found.segments, found.audio.name) == (analysis.segments, name)


def test_hugging_face_audio_may_hold_only_a_path(analysis, programme_file):
    found = DETECTOR.detect({"path": str(programme_file), "bytes": None})
    assert (found.segments, found.audio) == (analysis.segments, analysis.audio)


def test_an_array_takes_a_range_a_channel_and_another_rate():
    stereo = np.stack([0 * resampled(programme(), 44_100), resampled(programme(), 44_100)])
    found = DETECTOR.detect(stereo, np.int64(44_100), start=9, channel=1)
    assert [segment.label for segment in found.segments] == ["music"]
    assert (found.audio.start, found.audio.channels, found.audio.sample_rate) == (9, 2, 44_100)
    assert DETECTOR.detect(stereo, 44_100.0, channel=0).segments == []


def test_samples_that_are_no_numbers_become_silence_with_a_warning(analysis):
    found = DETECTOR.detect(np.where(np.arange(len(FLOATS)) == 99, np.nan, FLOATS), RATE)
    assert [warning.code for warning in found.warnings] == ["invalid_samples"]
    assert difference_s(found.segments, analysis.segments) < 0.2


@pytest.mark.parametrize(
    ("audio", "options", "message"),
    [
        (FLOATS, {}, "Add it, as in sample_rate=16000"),
        (FLOATS, {"sample_rate": 16}, "sample_rate=16 is not valid.*from 1000"),
        (FLOATS, {"sample_rate": "16k"}, "sample_rate='16k' is not valid"),
        (FLOATS, {"sample_rate": np.nan}, "sample_rate=nan is not valid"),
        (FLOATS, {"sample_rate": RATE, "channel": 1}, "no channel 1"),
        (FLOATS, {"sample_rate": RATE, "track": 1}, "Leave `track` out"),
        (FLOATS, {"sample_rate": RATE, "start": 30}, "ends at 20.00 s"),
        (FLOATS[:0], {"sample_rate": RATE}, "empty. Give at least one sample"),
        (np.zeros((2, 2, 99)), {"sample_rate": RATE}, r"\(2, 2, 99\) is not one recording"),
        (np.zeros((80, 3000)), {"sample_rate": RATE}, "up to 32 channels"),
        (np.zeros(99, complex), {"sample_rate": RATE}, "complex128. Give integers or floats"),
        ((FLOATS, RATE), {}, "Give the samples alone"),
        (["a.wav", "b.wav"], {}, "Give integers or floats"),
        ({"audio": {"path": str(EXAMPLE)}, "path": "a.mp3"}, {}, r"give row\['audio'\]"),
        ({"path": None, "bytes": None}, {}, r"keys \['path', 'bytes'\] is not audio"),
        ({"array": FLOATS}, {}, "Add it, as in sample_rate=16000"),
        ({"array": FLOATS, "sampling_rate": 8000}, {"sample_rate": RATE}, "8000.*16000. Leave"),
        (Decoder(), {}, "No audio frames were decoded.*decode=False"),
        (None, {}, "None is not audio. Give a path"),
        (3, {}, "3 is not audio"),
        (b"", {}, "The file is empty"),
        (b"<html>" * 99, {}, "not an audio or video file"),
        (pcm16(programme()), {"sample_rate": RATE}, "numpy.frombuffer"),
        ("RIFF\0\0", {}, "Give a file's content as bytes"),
        ("a" * 5000, {}, "Cannot open"),
        (io.StringIO("text"), {}, "mode 'rb'"),
        (closed_file(), {}, "closed.*mode 'rb'"),
        (EXAMPLE, {"threshold": [0.5]}, r"threshold=\[0.5\] is not valid"),
        (EXAMPLE, {"pad": -1}, "pad='-1' is not valid. Give seconds"),
        (EXAMPLE, {"pad": {"yodel": 1}}, "no label 'yodel'"),
        (EXAMPLE, {"max_segment": 0}, "max_segment='0' is not valid.*from 0.5 up"),
        (EXAMPLE, {"model": 3}, "model=3 is not valid"),
        (EXAMPLE, {"bundle": 3}, "bundle=3 is not valid"),
        (EXAMPLE, {"bundle": "nowhere"}, "Name a folder"),
    ],
    ids=itertools.count(),
)
def test_bad_input_names_the_remedy(audio, options, message):
    with pytest.raises(earmark.EarmarkError, match=message):
        earmark.detect(audio, **options)


@pytest.mark.parametrize("fails_at", [0, 1, 400_000])
def test_a_failing_disk_is_not_taken_for_a_damaged_file(fails_at):
    file = FailingDisk(wav(np.tile(programme(), 2)))
    file.fails_at = fails_at
    with pytest.raises(earmark.EarmarkError, match="Input/output error") as raised:
        DETECTOR.detect(file)
    assert raised.value.code == "unreadable_file"


def test_the_command_lines_spelling_of_a_number_still_works(programme_file):
    found = earmark.detect(programme_file, model="tcn", threshold="speech:1").segments
    assert [segment.label for segment in found] == ["music"]


@pytest.mark.parametrize("size", [333, 4410, 10**7])
@pytest.mark.parametrize("shape", [{}, {"pad": 0.4, "max_segment": 3}])
def test_a_stream_gives_the_segments_of_the_whole_each_opened_first(size, shape):
    mono = resampled(programme(), 44_100)
    stereo = np.stack([mono, -0.7 * mono], axis=1)
    chunks = (stereo[first : first + size] for first in range(0, len(stereo), size))
    events = list(earmark.stream(chunks, sample_rate=44_100, **shape))
    whole = earmark.detect(stereo, 44_100, model="tcn", **shape).segments
    assert len(whole) >= 2
    assert sorted(events, key=lambda event: event.start) == [
        event for s in whole for event in (earmark.Opened(s.label, s.start), s)
    ]


def test_a_stream_takes_raw_bytes_and_answers_before_they_end(analysis):
    data = io.BytesIO(pcm16(programme()))
    events = DETECTOR.stream(iter(lambda: data.read(1001), b""))
    assert next(events).label == "speech"
    assert data.tell() < 2 * RATE * 5
    assert [event for event in events if isinstance(event, earmark.Segment)] == analysis.segments


def test_a_stream_of_nothing_has_no_events():
    assert list(earmark.stream([])) == list(earmark.stream([b"", FLOATS[:0]])) == []


@pytest.mark.parametrize(
    ("chunks", "options", "message"),
    [
        (str(EXAMPLE), {}, "use `detect`"),
        (None, {}, "iterable of chunks"),
        (FLOATS, {}, "an iterable of arrays"),
        ([wav(programme())], {}, "These bytes begin a file"),
        ([np.zeros((99, 2)), np.zeros(99)], {}, "the same channels"),
        ([FLOATS], {"sample_rate": 0}, "sample_rate=0 is not valid"),
        ([FLOATS], {"model": ["tcn", "gmm"]}, "follows one model"),
    ],
    ids=itertools.count(),
)
def test_a_bad_stream_names_the_remedy(chunks, options, message):
    with pytest.raises(earmark.EarmarkError, match=message):
        list(earmark.stream(chunks, **options))


def test_threads_share_a_detector(analysis):
    with ThreadPoolExecutor(4) as threads:
        found = threads.map(lambda _: DETECTOR.detect(FLOATS, RATE).segments, range(4))
    assert list(found) == 4 * [analysis.segments]


@pytest.mark.slow
def test_a_detector_takes_its_own_models_and_rules_to_a_fresh_process(programme_file, tmp_path):
    folder = shutil.copytree(earmark_models.FOLDER, tmp_path / "bundle")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["models"][0]["rules"]["speech"]["min_duration"] = 60
    (folder / "manifest.json").write_text(json.dumps(manifest))
    detector = earmark.Detector(folder, model="tcn", pad={"music": 0.5})
    expected = detector.detect(programme_file)
    shutil.rmtree(folder)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        found, failed = (processes.submit(detector.detect, x) for x in (programme_file, b"<html>"))
    assert (found.result().segments, found.result().bundle) == (expected.segments, expected.bundle)
    assert [segment.label for segment in expected.segments] == ["music"]
    assert failed.exception().code == "not_audio"


@pytest.mark.parametrize("options", [{}, {"model": "gmm"}, {"label": "music"}])
def test_a_pickled_detector_detects_and_streams_as_before(options):
    detector = earmark.Detector(**options)
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(detector))))
    audio = FLOATS[8 * RATE : 14 * RATE]
    ours, theirs = (d.detect(audio, RATE).export("csv") for d in (detector, copy))
    assert ours == theirs
    assert list(copy.stream([audio])) == list(detector.stream([audio])) != []


def test_a_detector_that_comes_with_every_task_is_small_and_loads_its_graph_once(monkeypatch):
    pickled = pickle.dumps(DETECTOR)
    assert len(pickled) < len(pickle.dumps(earmark.Detector())) / 2
    first = pickle.loads(pickled).detect(FLOATS, RATE)
    monkeypatch.delattr("onnxruntime.InferenceSession")
    assert pickle.loads(pickled).detect(FLOATS, RATE).segments == first.segments


def test_a_detector_outlives_its_folder_and_loads_only_the_graphs_that_it_uses(analysis, tmp_path):
    folder = shutil.copytree(earmark_models.FOLDER, tmp_path / "bundle")
    next(folder.glob("svm*.onnx")).write_bytes(b"damaged")
    sound, damaged = (earmark.Detector(folder, model=model) for model in ("tcn", "svm"))
    shutil.rmtree(folder)
    assert sound.detect(FLOATS, RATE).segments == analysis.segments
    with pytest.raises(earmark.EarmarkError, match=r"svm.*does not run"):
        damaged.detect(FLOATS, RATE)


def test_a_bundles_id_follows_its_content_and_not_its_place(analysis, tmp_path):
    def bundle_id():
        return earmark.detect(FLOATS[:RATE], RATE, model="tcn", bundle=folder).bundle

    folder = shutil.copytree(earmark_models.FOLDER, tmp_path / "bundle")
    ids = [analysis.bundle, bundle_id()]
    next(folder.glob("svm*.onnx")).write_bytes(b"other")
    ids.append(bundle_id())
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["models"][0]["rules"]["music"]["min_gap"] += 1
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert ids[0] == ids[1]
    assert len({*ids, bundle_id()}) == 3


def test_records_are_flat_and_of_the_best_model_unless_others_are_named(analysis):
    assert analysis.to_records() == [
        {"file": "programme.wav", "model": "tcn", **dict(s)} for s in analysis.segments
    ]
    assert {r["model"] for r in analysis.to_records(model=["gmm", "svm"])} == {"gmm", "svm"}


@pytest.mark.parametrize("format", ["vtt", "CSV", "edl"])
def test_an_export_is_the_services(analysis, server, format):
    served = server.detect(wav(programme()), "programme.wav", format=format)
    assert analysis.export(format) == served.text


def test_an_unknown_format_lists_the_known_ones(analysis):
    with pytest.raises(earmark.EarmarkError, match=r"no format 'doc'. Choose from json, csv"):
        analysis.export("doc")


def test_an_analysis_loads_back_whole(analysis, tmp_path):
    (tmp_path / "saved.json").write_text(analysis.export("json"))
    assert earmark.Analysis.load(tmp_path / "saved.json") == analysis
    assert pickle.loads(pickle.dumps(analysis)) == analysis
    with pytest.raises(earmark.EarmarkError, match=r"not an analysis.*audio is missing"):
        earmark.Analysis.from_json("{}")


def test_a_notebook_gets_a_bar_per_segment_and_names_stay_text(analysis):
    name = '<script>alert("&")</script>\x01'
    audio = analysis.audio.model_copy(update={"name": name})
    svg = ElementTree.fromstring(analysis.model_copy(update={"audio": audio})._repr_html_())
    texts = [text.text for text in svg.findall("{*}text")]
    assert texts[0].startswith(name[:-1])
    assert set(LABELS) <= set(texts)
    bars = [float(bar.get("x")) for bar in svg.findall("{*}rect[@fill]")]
    assert bars == pytest.approx([100 + 32 * s.start for s in analysis.segments], abs=0.1)


def test_importing_earmark_loads_no_numerical_library():
    program = "import sys; from earmark import Analysis, cut, detect, stream; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "av", "onnxruntime"} & set(loaded)
