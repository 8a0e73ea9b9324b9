"""Named sounds over HTTP, in batches and at the command line. The test's siren is any music."""

import json

import pytest
from websockets.sync.client import connect

from support.media import LABELS, RATE, pcm16, programme, wav
from support.serving import Server, assert_problem, earmark, segments_of

pytestmark = pytest.mark.slow

AUDIO = wav(programme())


@pytest.fixture(scope="module")
def named(tmp_path_factory, sounds_bundle):
    with Server(tmp_path_factory.mktemp("named"), bundle=sounds_bundle) as running:
        yield running


@pytest.fixture(scope="module")
def sirens(named):
    found = segments_of(named.detect(AUDIO, label="siren").json())
    assert [(round(s["start"]), round(s["end"])) for s in found["tcn"]] == [(10, 18)]
    return found["tcn"]


def test_the_route_and_the_command_list_the_same_labels(named, sounds_bundle):
    printed = earmark("labels", "--format", "json", "--bundle", sounds_bundle).stdout
    listed = named.http.get("/v1/labels").json()["labels"]
    assert list(map(json.loads, printed.splitlines())) == listed
    best, *others = named.http.get("/v1/models").json()["models"]
    assert list(best["sound_rules"]) == [x["name"] for x in listed if x["kind"] == "sound"]
    assert (best["labels"], any(model["sound_rules"] for model in others)) == (list(LABELS), False)


def test_a_misspelt_sound_gets_the_near_spelling(named):
    assert_problem(named.detect(AUDIO, label="sirn"), 422, "invalid_option", "'siren'")


def test_a_stream_closes_the_segments_of_the_file(named, sirens):
    address = f"ws://127.0.0.1:{named.port}/v1/stream?sample_rate={RATE}&label=siren"
    with connect(address, proxy=None) as socket:
        socket.send(pcm16(programme()))
        socket.send(json.dumps({"type": "end"}))
        closed = [event for event in map(json.loads, socket) if event["type"] == "close"]
    assert [{key: event[key] for key in sirens[0]} for event in closed] == sirens


@pytest.mark.parametrize("label", [["siren"], ["speech", "siren"], ["all"]], ids=" and ".join)
def test_a_kept_batch_gives_a_sound_that_is_then_searched_and_corrected(named, sirens, label):
    name = f"{'-'.join(label)}-kept.wav"
    batch = named.finished(named.submit([(name, AUDIO)], label=label, keep=True).json()["id"])
    path = f"/v1/batches/{batch['id']}/items/0"

    def searched():
        query = {"min": "siren:5", "name": name}
        return len(named.http.get("/v1/recordings", params=query).json()["recordings"])

    def save(segments):
        headers = {"If-Match": named.http.get(path).headers["etag"]}
        reply = named.http.put(f"{path}/segments", json={"segments": segments}, headers=headers)
        return segments_of(reply.raise_for_status().json())["tcn"]

    own = segments_of(named.http.get(path).json())["tcn"]
    assert ([s for s in own if s["label"] == "siren"], searched()) == (sirens, 1)
    others = [s for s in own if s["label"] != "siren"]
    assert (save(others), searched()) == (others, 0)
    assert (save(own), searched()) == (own, 1)
