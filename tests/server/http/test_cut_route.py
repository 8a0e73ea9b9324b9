import io
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import opentimelineio as otio
import pytest

from earmark import Archive, cut
from support.analyses import analysis
from support.cuts import assert_is_joined, label_track, noise, read, segments, written
from support.media import long_silence, programme, wav
from support.serving import Server, assert_problem, eventually, needs_proc
from support.videos import frames_in, steady, video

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


def test_video_timelines_and_datasets_have_the_same_names_here(server, tmp_path):
    content = video(steady(3))
    reply = post(server, content, "show.mov", keep="speech", format="mp4", copy=True, longest=1)
    assert (reply.headers["content-type"], reply.headers["earmark-warnings"]) == (
        "video/mp4",
        "key_frames",
    )
    (tmp_path / "cut.mp4").write_bytes(reply.content)
    assert [number for _, number in frames_in(tmp_path / "cut.mp4")] == [*range(25)]

    reply = post(server, content, "my show.mov", keep="speech", format="otio", clips=True, lead=0.5)
    clips = otio.adapters.read_from_string(reply.text).find_clips()
    assert {clip.media_reference.target_url for clip in clips} == {"my%20show.mov"}

    reply = post(server, keep="speech", manifest=True, mono=True, sample_rate=8000)
    archive = zipfile.ZipFile(io.BytesIO(reply.content))
    rows = list(map(json.loads, archive.read("manifest.jsonl").splitlines()))
    assert [(row["source"], row["source_offset"]) for row in rows] == [
        ("show.flac", 0.5),
        ("show.flac", 2),
    ]
    assert read(archive.read(rows[0]["audio_filepath"]))[0].shape == (1, 4000)


def test_an_archived_recording_is_cut_from_its_source_for_its_own_key_only(tmp_path):
    (source := tmp_path / "in" / "show.flac").parent.mkdir()
    source.write_bytes(SOURCE)
    with (
        Server(tmp_path, key="ours", api_keys="ours,theirs") as server,
        Archive(server.folder / "data", key="ours") as archive,
    ):
        archive.index(source, jobs=1)
        url = f"/v1/recordings/{archive.correct(source, segments(*SPANS)).id}/cut"
        reply = server.http.post(url, params={"keep": "speech"})
        assert "show-speech.flac" in reply.headers["content-disposition"]
        assert_is_joined(read(reply.content)[0], read(SOURCE)[0], 44_100, [(0.5, 1), (2, 2.5)])
        timeline = server.http.post(url, params={"keep": "speech", "format": "otio"})
        assert source.resolve().as_uri() in timeline.text
        assert_problem(server.http.post(f"{url}?keep=speach"), 422, "invalid_option", "speach")
        foreign = server.http.post(f"{url}?keep=speech", headers={"X-API-Key": "theirs"})
        assert_problem(foreign, 404, "not_found", "no recording")
        source.write_bytes(written(noise(3, seed=1), "flac", "flac"))
        assert_problem(server.http.post(f"{url}?keep=speech"), 409, "source_unavailable", "changed")
