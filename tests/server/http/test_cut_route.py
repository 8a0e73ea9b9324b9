import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from earmark import cut
from support.analyses import analysis
from support.cuts import assert_is_joined, label_track, noise, read, written
from support.media import long_silence, programme, wav
from support.serving import Server, assert_problem, eventually, needs_proc

SOURCE = written(noise(3), "flac", "flac")
SPANS = [("speech", 0.5, 1), ("music", 0.75, 2), ("speech", 2, 2.5)]
LABELS = ("labels.txt", label_track(*SPANS))


def post(server, content=SOURCE, name="show.flac", segments=LABELS, **params):
    files = {"file": (name, content)} | ({"segments": segments} if segments else {})
    return server.http.post("/v1/cut", files=files, params=params)


def test_the_route_gives_what_the_library_writes(server, programme_file, tmp_path):
    options = {"remove": "music", "unless": "speech", "pad": "music:0.5"}
    reply = server.http.post(
        "/v1/cut", content=wav(programme()), params=options | {"name": "../Ça va.wav"}
    )
    assert reply.content == cut(programme_file, tmp_path, **options).paths[0].read_bytes()
    assert reply.headers["content-type"] == "audio/wav"
    assert reply.headers["content-disposition"].endswith("''%C3%87a%20va-without-music.wav")


def test_a_field_for_which_no_file_was_chosen_is_left_out(server):
    form = {"files": {"file": ("a.wav", wav(programme()))}, "params": {"keep": "speech"}}
    blank = server.http.post("/v1/cut", data={"segments": ""}, **form).raise_for_status()
    assert blank.content == server.http.post("/v1/cut", **form).content
    assert post(server, segments=("labels.txt", b""), keep="speech").status_code == 422


def test_corrected_segments_replace_detection(server):
    corrected = ("corrected.json", analysis("show.flac", SPANS).model_dump_json())
    reply = post(server, segments=corrected, keep="speech")
    assert_is_joined(read(reply.content)[0], read(SOURCE)[0], 44_100, [(0.5, 1), (2, 2.5)])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {"keep": ["speech", "music"], "clips": True},
            {"001-speech": [(0.5, 1)], "002-music": [(0.75, 2)], "003-speech": [(2, 2.5)]},
        ),
        ({"remove": "music", "time_map": True}, {"without-music": [(0, 0.75), (2, 3)]}),
    ],
)
def test_a_zip_holds_the_files_and_their_time_map(server, options, expected):
    reply = post(server, name="..\\..\\show.flac", **options)
    assert reply.headers["content-type"] == "application/zip"
    archive = zipfile.ZipFile(io.BytesIO(reply.content))
    *names, map_name = archive.namelist()
    assert sorted(names) == [f"show-{name}.flac" for name in expected]
    assert [file["name"] for file in json.loads(archive.read(map_name))["files"]] == sorted(names)
    for name, spans in zip(sorted(names), expected.values(), strict=True):
        assert_is_joined(read(archive.read(name))[0], read(SOURCE)[0], 44_100, spans)


def test_warnings_come_as_a_header(server):
    assert post(server, keep="speech", format="opus").headers["earmark-warnings"] == "converted"


@pytest.mark.parametrize(
    ("request_", "status", "code", "words"),
    [
        ({"keep": "applause"}, 422, "nothing_matches", "no applause"),
        ({}, 422, "invalid_option", "exactly one"),
        ({"keep": "speach", "segments": None}, 422, "invalid_option", "no label 'speach'"),
        ({"keep": "speech", "pad": "-1"}, 422, "invalid_option", "pad='-1'"),
        ({"keep": "speech", "format": "edl"}, 422, "invalid_option", "'flac'"),
        ({"keep": "speech", "segments": ("a.json", "{")}, 422, "bad_labels", "a.json"),
        ({"keep": "speech", "content": b"<html>"}, 415, "not_audio", "not an audio"),
    ],
)
def test_a_refusal_names_its_cause(server, request_, status, code, words):
    assert_problem(post(server, **request_), status, code, words)


@needs_proc
def test_limits_hold_and_neither_they_nor_a_crash_leave_a_file_or_a_place(tmp_path):
    whole = ("labels.txt", label_track(("speech", 0, 9999)))
    many = ("labels.txt", label_track(*(("speech", n / 20, n / 20 + 0.01) for n in range(10_001))))
    settings = {"max_upload_mb": 0.5, "max_duration_s": 700, "max_requests": 1}
    with Server(tmp_path, batch_concurrency=0, **settings) as server:
        reply = post(server, long_silence(0.5), segments=whole, keep="speech")
        assert_problem(reply, 413, "too_long", "700 s")
        reply = post(server, long_silence(0.19), segments=whole, keep="speech", format="wav")
        assert_problem(reply, 413, "too_large", "limit of 1 MB")
        reply = post(server, long_silence(0.19), segments=many, keep="speech", clips=True)
        assert_problem(reply, 413, "too_large", "10001 files")
        wordy = written(
            noise(1), "mp4", "aac", prepare=lambda c: c.metadata.update(title="x" * 300_000)
        )
        assert_problem(
            post(server, wordy, segments=many, keep="speech", clips=True), 413, "too_large", "1 MB"
        )
        with ThreadPoolExecutor(1) as thread:
            slow = thread.submit(
                post, server, long_silence(0.19), segments=whole, keep="speech", format="opus"
            )
            eventually(server.busy_child).kill()
            assert not slow.result().is_success
        assert post(server, keep="speech").is_success
        assert not list(server.temporary.iterdir())
