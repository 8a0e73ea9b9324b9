import httpx
import numpy as np
import pytest

from earmark.archive.tenant import Tenant
from earmark.settings import owner_of_key
from earmark.store.database import open_database
from support.archives import Collection
from support.examples import assert_airings, broadcasts, jingle, part
from support.media import RATE, wav
from support.serving import Server, assert_problem, eventually

AIRINGS_ONLY = {"min_similarity": 0.9}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("similar"), key="ours", api_keys="ours,theirs") as server:
        yield server


@pytest.fixture(scope="module")
def recordings(server, index_pool):
    engine = open_database(None, server.folder / "data")
    collection = Collection(Tenant(engine, owner_of_key(b"ours")), index_pool, server.folder / "in")
    collection.add(broadcasts()).index()
    yield collection.recordings()
    engine.dispose()


def test_a_stretch_of_a_recording_or_an_upload_finds_the_airings(server, recordings):
    like = f"{recordings['monday.wav'].id}#t=5.23,9.23"
    page = server.http.get("/v1/similar", params={"like": like, **AIRINGS_ONLY}).json()
    assert_airings(page["hits"])
    assert (page["unsearched"], page["next_cursor"]) == (0, None)
    raw = server.http.post("/v1/similar", params=AIRINGS_ONLY, content=wav(jingle()))
    assert_airings(raw.json()["hits"])


def test_uploads_are_named_for_a_range_or_as_counter_examples(server, recordings):
    monday, clapping = broadcasts()["monday.wav"], wav(part("applause-gcompris", 3))
    files = [("file", ("show.wav", monday)), ("file", ("clapping.wav", clapping))]
    query = {"like": "show.wav#t=5.23,9.23", "unlike": ["clapping.wav", "show.wav#t=,4"]}
    reply = server.http.post("/v1/similar", params=query | AIRINGS_ONLY, files=files)
    assert_airings(reply.json()["hits"])


def test_a_client_can_name_neither_the_servers_files_nor_anothers_recordings(server, recordings):
    monday = recordings["monday.wav"]
    assert_problem(server.http.get("/v1/similar", params={"like": monday.source}), 404, "not_found")
    with httpx.Client(base_url=server.url, headers={"Authorization": "Bearer theirs"}) as theirs:
        assert_problem(theirs.get("/v1/similar", params={"like": monday.id}), 404, "not_found")
        assert theirs.post("/v1/similar", content=wav(jingle())).json()["hits"] == []
        marks = {"label": "bell", "present": [[1, 2]]}
        assert_problem(
            theirs.post(f"/v1/recordings/{monday.id}/marks", json=marks), 404, "not_found"
        )


def test_a_useless_example_is_refused(server):
    silent = server.http.post("/v1/similar", content=wav(np.zeros(RATE)))
    assert_problem(silent, 422, "invalid_option")
    assert "is silent" in silent.text
    assert_problem(server.http.post("/v1/similar", content=b"Notes"), 415, "not_audio")
    assert_problem(server.http.get("/v1/similar"), 422, "invalid_option")


def test_marks_become_a_label_that_can_be_searched(server, recordings):
    url = f"/v1/recordings/{recordings['tuesday.mp3'].id}/marks"
    saved = server.http.post(url, json={"label": "ident", "present": [[4, 8]], "absent": [[9, 12]]})
    assert saved.json()["recording"]["totals"]["ident"] == 4
    (moment,) = server.http.get("/v1/moments", params={"label": "ident"}).json()["moments"]
    assert (moment["name"], moment["start"], moment["end"]) == ("tuesday.mp3", 4, 8)
    backwards = server.http.post(url, json={"label": "ident", "present": [[8, 4]]})
    assert_problem(backwards, 422, "invalid_option")


@pytest.mark.slow
def test_an_upload_that_a_batch_keeps_can_be_found(server):
    laugh = wav(part("laughter-scratch-male1", 3))
    server.http.post("/v1/batches?keep=true", files={"files": ("laugh.wav", laugh)})
    hits = eventually(
        lambda: server.http.post("/v1/similar", params=AIRINGS_ONLY, content=laugh).json()["hits"]
    )
    assert_airings(hits, [("laugh.wav", 0)])
