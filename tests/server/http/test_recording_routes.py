import io
import wave
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import numpy as np
import pytest

from earmark.archive.tenant import Tenant
from earmark.exports import Format
from earmark.settings import NO_KEY, owner_of_key
from earmark.store.database import open_database
from support.archives import CLAPPING, Collection, sound, write
from support.media import RATE, tone, wav
from support.serving import Server, assert_problem

CLAP = {"label": "applause", "start": 0.5, "end": 2.5}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keyed")
    with Server(folder, key="ours", api_keys="ours,theirs", sources=folder.parent) as server:
        yield server


@pytest.fixture
def collection(keyed, index_pool, tmp_path):
    """Indexed while the server runs, under its client's key."""
    engine = open_database(None, keyed.folder / "data")
    yield Collection(Tenant(engine, owner_of_key(b"ours")), index_pool, tmp_path.resolve())
    for recording in keyed.http.get("/v1/recordings").json()["recordings"]:
        keyed.http.delete(f"/v1/recordings/{recording['id']}")
    engine.dispose()


@pytest.fixture
def url(collection):
    collection.add({"talk.wav": sound(0, 40)}).index()
    return f"/v1/recordings/{collection.recordings()['talk.wav'].id}"


def put(server, url, etag, segments=(CLAP,)):
    headers = {} if etag is None else {"If-Match": etag}
    return server.http.put(f"{url}/segments", json={"segments": segments}, headers=headers)


def spans(response):
    return [(s["label"], s["start"], s["end"]) for s in response.json()["results"][0]["segments"]]


def test_searches_and_reports_follow_the_corrections(keyed, collection, url):
    collection.add({"other.wav": 1}).index()
    collection.correct("other.wav", [("laughter", 1, 2)])
    get = keyed.http.get
    assert put(keyed, url, get(url).headers["etag"]).is_success
    (found,) = get("/v1/recordings?min=applause:2&max=applause:5%&name=t*").json()["recordings"]
    assert (found["source"], found["corrected"]) == (str(collection / "talk.wav"), True)
    for route, field in (("/v1/recordings", "recordings"), ("/v1/moments", "moments")):
        first = get(route, params={"limit": 1}).json()
        last = get(route, params={"limit": 1, "cursor": first["next_cursor"]}).json()
        assert {row["name"] for row in first[field] + last[field]} == {"talk.wav", "other.wav"}
        assert last["next_cursor"] is None
        assert_problem(get(route, params={"cursor": "é!"}), 422, "invalid_option", "cursor")
    assert get("/v1/report?by=folder").json()["rows"][0]["totals"]["applause"] == 2
    assert get("/v1/report?format=csv").text.splitlines()[2].startswith(f"talk.wav,{found['id']},")
    assert_problem(get("/v1/recordings?min=clapping:1"), 422, "invalid_option", "applause")


def test_a_recording_reads_as_a_direct_request_does_in_any_format(keyed, url):
    rules = {"threshold": "0.3", "pad": "speech:0.2", "max_segment": "5", "frame_rate": "25"}
    for format in set(Format) - {Format.JSON}:
        stored = keyed.http.get(url, params=rules | {"format": format})
        direct = keyed.detect(sound(0, 40), "talk.wav", format=format, **rules)
        assert (stored.status_code, stored.text) == (200, direct.text), format
    assert_problem(keyed.http.get(f"{url}?track=1"), 422, "invalid_option", "track")


def test_a_correction_needs_the_present_etag(keyed, collection, url):
    before = keyed.http.get(url)
    etag = before.headers["etag"]
    assert keyed.http.get(f"{url}?format=csv&threshold=0").headers["etag"] == etag
    assert_problem(put(keyed, url, None), 428, "precondition_required", "If-Match")
    with ThreadPoolExecutor() as threads:
        replies = list(threads.map(lambda _: put(keyed, url, etag), range(4)))
    saved, *refused = sorted(replies, key=lambda reply: reply.status_code)
    for reply in [*refused, keyed.http.delete(url, headers={"If-Match": etag})]:
        assert_problem(reply, 412, "stale", "Read it again")
    assert spans(saved) == spans(keyed.http.get(url)) == CLAPPING
    assert spans(keyed.http.get(f"{url}?corrections=false")) == spans(before)
    behind_a_proxy = saved.headers["etag"][:-1] + '-gzip"'
    again = put(keyed, url, f'"other", W/{behind_a_proxy}', [])
    collection.add({"talk.wav": sound(0, 41)}).index()
    assert_problem(put(keyed, url, again.headers["etag"]), 412, "stale")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"end": 0.5}, "end after it starts"),
        ({"start": -1}, "between 0 and 40"),
        ({"end": 50}, "between 0 and 40"),
        ({"label": " "}, "is no label"),
        ({"confidence": 2}, "confidence"),
    ],
)
def test_a_bad_correction_changes_nothing(keyed, url, fault, words):
    etag = keyed.http.get(url).headers["etag"]
    assert_problem(put(keyed, url, etag, [CLAP, CLAP | fault]), 422, "invalid_option", words)
    assert keyed.http.get(url).headers["etag"] == etag


def test_audio_is_exact_and_only_ever_the_content_that_was_analysed(keyed, collection, url):
    def played():
        return keyed.http.get(f"{url}/audio?start=21.5&end=22.25")

    (collection / "talk.wav").touch()
    with wave.open(io.BytesIO(played().content)) as reader:
        samples = np.frombuffer(reader.readframes(RATE), "<i2")
    original = np.frombuffer(sound(0, 40)[44:], "<i2")[round(21.5 * RATE) : round(22.25 * RATE)]
    np.testing.assert_allclose(samples, original, atol=1)
    write(collection / "talk.wav", sound(1, 40))
    assert_problem(played(), 409, "source_unavailable", "has changed")
    (collection / "talk.wav").unlink()
    assert_problem(played(), 409, "source_unavailable", "is gone")


def test_a_recording_is_visible_only_to_its_key(keyed, collection, url):
    unowned = Tenant(collection.tenant.engine, NO_KEY)
    Collection(unowned, collection.pool, collection / "more").add({"a.wav": 1}).index()
    assert len(keyed.http.get("/v1/recordings").json()["recordings"]) == 1
    headers = {"X-API-Key": "theirs", "If-Match": "*"}
    with httpx.Client(base_url=keyed.url, headers=headers, trust_env=False) as other:
        for route, field in (("recordings",) * 2, ("moments",) * 2, ("report", "rows")):
            assert other.get(f"/v1/{route}").json()[field] == []
        for reply in (
            other.get(url),
            other.get(f"{url}/audio"),
            other.put(f"{url}/segments", json={"segments": []}),
            other.delete(url),
        ):
            assert_problem(reply, 404, "not_found")


def test_deleting_forgets_the_recording_and_leaves_its_file(keyed, collection, url):
    collection.correct("talk.wav")
    assert keyed.http.delete(url).status_code == 204
    assert_problem(keyed.http.get(url), 404, "not_found")
    assert (collection.index(), collection.corrected()) == ({"new": 1}, [])


def test_a_kept_upload_outlives_its_batch_and_has_no_audio(keyed, collection):
    batch = keyed.finished(keyed.submit([("../up.wav", sound(0))], keep=True).json()["id"])
    keyed.http.delete(f"/v1/batches/{batch['id']}")
    url = f"/v1/recordings/{batch['items'][0]['recording']}"
    assert keyed.http.get(url).json()["recording"]["source"] is None
    assert keyed.http.get("/v1/report?by=folder").json()["rows"][0]["group"] == "(uploads)"
    assert_problem(keyed.http.get(f"{url}/audio"), 409, "source_unavailable", "uploaded")


def test_revisions_are_listed_exported_and_restored(keyed, collection, url):
    get = keyed.http.get
    put(keyed, url, "*")
    own = get(f"{url}?corrections=false").json()["results"][0]["segments"]
    etag = put(keyed, url, "*", own).headers["etag"]
    reverted, first = get(f"{url}/corrections").json()["revisions"]
    assert (reverted["kind"], first["totals"]["applause"]) == ("reverted", 2)
    assert get(f"/v1/corrections/{first['id']}?format=audacity").text.split()[2:] == ["applause"]
    restore = partial(keyed.http.post, f"{url}/restore", json={"revision": first["id"]})
    assert_problem(restore(), 428, "precondition_required")
    assert spans(restore(headers={"If-Match": etag})) == CLAPPING
    assert_problem(restore(headers={"If-Match": etag}), 412, "stale")
    collection.add({"talk.wav": wav(tone(3))}).index()
    (detached,) = get("/v1/corrections?detached=true").json()["revisions"]
    assert (detached["set_aside"], len(detached["segments"])) == ([[0, 40]], 1)
    for route in (f"{url}/corrections", f"/v1/corrections/{first['id']}"):
        assert_problem(get(route, headers={"X-API-Key": "theirs"}), 404, "not_found")
    assert_problem(get("/v1/recordings/talk.wav"), 404, "not_found")


def test_a_kept_batch_tells_of_corrections_that_it_sets_aside(keyed, collection, url):
    put(keyed, url, "*")
    write(collection / "talk.wav", wav(tone(3)))
    twin = keyed.submit([("twin.wav", sound(0, 40))], keep=True, model="tcn", wait=60).json()
    body = {"sources": [str(collection / "talk.wav")]}
    batch = keyed.http.post("/v1/batches?keep=true&model=tcn&wait=60", json=body).json()
    item = keyed.http.get(f"/v1/batches/{batch['id']}/items/0").json()
    assert [notice["code"] for notice in item["warnings"]] == ["corrections_set_aside"]
    assert twin["items"][0]["recording"]
    collection.index()
    assert collection.corrected() == []
    collection.add({"back.wav": sound(0, 40)}).index()
    assert collection.corrected() == ["back.wav"]


def test_audio_that_a_batch_added_plays_only_while_its_root_is_listed(keyed, collection):
    body = {"sources": [str(write(collection / "a.wav", 0))]}
    batch = keyed.http.post("/v1/batches?keep=true&model=tcn&wait=60", json=body).json()
    url = f"/v1/recordings/{batch['items'][0]['recording']}/audio"
    assert keyed.http.get(url).is_success
    with Server(keyed.folder, key="ours", api_keys="ours", batch_concurrency=0) as narrower:
        assert_problem(narrower.http.get(url), 409, "source_unavailable", "EARMARK_SOURCES")
        collection.index()
        assert narrower.http.get(url).is_success
