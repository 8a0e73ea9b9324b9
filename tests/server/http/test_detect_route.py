import re
from urllib.parse import unquote

import pytest

import earmark
from support.media import EXAMPLE, encode, programme, tone, wav
from support.serving import assert_problem, segments_of

AUDIO = wav(programme())


def test_an_upload_gives_what_the_python_api_gives(server):
    reply = server.detect(EXAMPLE.read_bytes(), "show.mp3").json()
    expected = earmark.detect(EXAMPLE).model_dump()
    assert set(reply) == {"audio", "timing", "results", "warnings", "bundle"}
    assert set(reply["results"][0]) == {"model", "segments", "totals", "timing"}
    assert (reply["audio"], segments_of(reply)) == (expected["audio"], segments_of(expected))


@pytest.mark.parametrize("content_type", ["audio/wav", "application/x-www-form-urlencoded", None])
def test_the_raw_body_works_whatever_its_content_type(server, content_type):
    headers = {"Content-Type": content_type} if content_type else {}
    chunked = iter([AUDIO[:1000], AUDIO[1000:]])
    reply = server.http.post("/v1/detect?name=raw.wav", content=chunked, headers=headers).json()
    assert reply["audio"]["name"] == "raw.wav"
    assert segments_of(reply) == segments_of(server.detect(AUDIO).json())


def test_models_are_listed_and_answer_best_first(server):
    listed = [model["name"] for model in server.http.get("/v1/models").json()["models"]]
    assert list(segments_of(server.detect(AUDIO).json())) == listed
    assert list(segments_of(server.detect(AUDIO, model=["gmm", "tcn"]).json())) == ["tcn", "gmm"]


@pytest.mark.parametrize("thresholds", [["1", "music:0.4"], ["music:0.4", "1"]])
def test_a_labels_own_threshold_wins_in_any_order(server, thresholds):
    reply = server.detect(AUDIO, model="tcn", threshold=thresholds).json()
    assert {segment["label"] for segment in reply["results"][0]["segments"]} == {"music"}


def test_scores_and_peaks_cover_the_recording(server):
    reply = server.detect(AUDIO, model="tcn", scores=True, peaks=True).json()
    scores, peaks = reply["results"][0]["scores"], reply["peaks"]
    assert scores["hop"] <= 0.1
    assert len(scores["values"]["speech"]) * scores["hop"] == pytest.approx(20, abs=0.1)
    assert len(peaks["values"]) * peaks["hop"] == pytest.approx(20, abs=0.1)
    assert (max(peaks["values"][:100]), max(peaks["values"])) == (0, 1)


@pytest.mark.parametrize(
    ("content", "params", "status", "code", "word"),
    [
        (b"<html>Not found</html>", {}, 415, "not_audio", "web page"),
        (encode(format="mp4", codec="aac", video=True), {}, 415, "not_audio", "no audio track"),
        (wav(tone(0)), {}, 422, "undecodable", "empty"),
        (AUDIO, {"model": "vad"}, 422, "invalid_option", "tcn"),
        (AUDIO, {"treshold": "0.3"}, 422, "invalid_option", "Did you mean 'threshold'"),
        (AUDIO, {"threshold": "0,3"}, 422, "invalid_option", "0.5 or speech:0.5"),
        (AUDIO, {"start": "nan"}, 422, "invalid_option", "start='nan'"),
        (AUDIO, {"start": "25"}, 422, "invalid_option", "ends at 20.00 s"),
        (AUDIO, {"channel": "1"}, 422, "invalid_option", "no channel 1"),
        (AUDIO, {"format": "xml"}, 422, "invalid_option", "'csv'"),
    ],
    ids=lambda value: "file" if isinstance(value, bytes) else None,
)
def test_bad_input_gets_a_problem_that_names_the_cause(server, content, params, status, code, word):
    assert_problem(server.detect(content, "show.mp3", **params), status, code, word)


@pytest.mark.parametrize(
    ("request_parts", "status", "code", "word"),
    [
        ({}, 422, "invalid_option", "holds no file"),
        ({"files": {"audio": AUDIO}}, 422, "invalid_option", "field 'file'"),
        (
            {"files": {"file": AUDIO}, "data": {"model": "gmm"}},
            422,
            "invalid_option",
            "query string",
        ),
        ({"files": [("file", AUDIO), ("file", AUDIO)]}, 422, "invalid_option", "/v1/batches"),
        (
            {"content": AUDIO, "headers": {"Content-Type": "multipart/form-data"}},
            400,
            "bad_request",
            "boundary",
        ),
        (
            {"content": AUDIO, "headers": {"Content-Type": "multipart/form-data; boundary=b"}},
            400,
            "bad_request",
            "client build the form",
        ),
    ],
)
def test_a_wrongly_built_request_is_explained(server, request_parts, status, code, word):
    assert_problem(server.http.post("/v1/detect", **request_parts), status, code, word)


def test_unknown_routes_and_methods_are_problems_too(server):
    assert_problem(server.http.get("/v2/detect"), 404, "not_found", "/docs")
    assert_problem(server.http.get("/v1/detect"), 405, "method_not_allowed")


def test_other_formats_hold_the_best_model_under_a_safe_file_name(server):
    response = server.http.post(
        "/v1/detect",
        content=AUDIO,
        params={"format": "CSV", "name": '../=шоу "1"\r\nX-Evil: 1.wav'},
    )
    assert response.headers["content-type"] == "text/csv; charset=utf-8"
    plain, real = re.fullmatch(
        r"attachment; filename=\"([\w.-]+)\"; filename\*=UTF-8''(\S+)",
        response.headers["content-disposition"],
    ).groups()
    assert (plain.isascii(), unquote(real)) == (True, "=шоу _1_  X-Evil_ 1.csv")
    assert (",tcn," in response.text, ",gmm," in response.text) == (True, False)


def test_a_file_name_in_any_script_comes_back_as_it_was(server):
    assert server.detect(AUDIO, "été 放送.wav").json()["audio"]["name"] == "été 放送.wav"


def test_stored_scores_give_the_segments_that_the_audio_gives(server):
    scores = server.detect(AUDIO, model="tcn", scores=True, start=1).json()["results"][0]["scores"]
    body = {"model": "tcn", "label": "music", "threshold": 0.9, "start": 1, "duration": 19}
    recut = server.http.post(
        "/v1/segments", json=body | {"scores": scores["values"]["music"]}
    ).json()
    direct = server.detect(AUDIO, model="tcn", label="music", threshold=0.9, start=1).json()
    assert recut["segments"] == direct["results"][0]["segments"] != []


def test_corrected_segments_are_merged_checked_and_exported(server):
    analysis = server.detect(AUDIO, model="tcn").json()
    segments = analysis["results"][0]["segments"] = [
        {"label": "dog", "start": start, "end": end, "confidence": 1}
        for start, end in ((3, 5), (1, 4))
    ]
    assert (
        server.http.post("/v1/export?format=audacity", json=analysis).text
        == "1.000000\t5.000000\tdog\n"
    )
    segments[0]["end"] = 2
    assert_problem(
        server.http.post("/v1/export", json=analysis), 422, "invalid_option", "from 3 to 2"
    )


def test_the_docs_page_loads_nothing_from_elsewhere(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.http.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/static/") and server.http.get(link).is_success for link in links)
