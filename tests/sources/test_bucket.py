"""Buckets as they really are: odd keys, narrow policies and networks that break."""

import io
import random

import pytest

from earmark.errors import NotFoundError, StoreError
from earmark.sources import object_file
from earmark.sources.bucket import Bucket
from earmark.sources.locations import open_location
from support.archives import sound
from support.fake_s3 import etag, refusal

MB = 1 << 20
CONTENT = random.Random(0).randbytes(3 * MB + 7)


def keys(found):
    return [each.key for each in found]


def fetched(key):
    with Bucket("audio").reading(key) as file:
        return file.read()


def cut_short(reply, length):
    status, headers, body = reply
    return status, {"Content-Length": len(body), **headers}, body[:length]


def test_any_key_is_listed_and_fetched_and_folder_markers_are_left_out(s3):
    odd = ["r//a.wav", "r/a b+ü%41?#.wav", "r/x/../b.wav", "r/x//c.wav", "r/z\tz"]
    s3.objects |= {key: key.encode() for key in [*odd, "r2/d.wav"]} | {"r/": b"", "r/x/": b""}
    assert keys(Bucket("audio").objects("r/")) == odd
    assert [fetched(key).decode() for key in odd] == odd


def test_a_listing_goes_on_past_its_first_page(s3):
    s3.objects |= {f"{number:04}": b"" for number in range(1001)}
    assert keys(Bucket("audio").objects("")) == list(s3.objects)


def test_size_and_etag_read_as_archives_have_stored_them(s3):
    s3.objects["a"] = b"a"
    bucket = Bucket("audio")
    assert list(bucket.objects("")) == [found := bucket.find("a")]
    assert (found.size, found.etag) == (1, '"0cc175b9c0f1b6a831c399e269772661"')


def test_a_policy_for_one_prefix_is_enough(s3):
    def policy(request, reply):
        if not request.query.get("prefix", request.key).startswith(("radio/", "new/")):
            return refusal(403, "AccessDenied")
        return refusal(403, "AccessDenied") if reply[0] == 404 else None

    s3.objects |= {"radio/a.wav": b"a", "radio/gone.wav.txt": b"", "tv/b.wav": b"b"}
    s3.fault, bucket = policy, Bucket("audio")
    assert keys(bucket.named_by("radio")) == ["radio/a.wav", "radio/gone.wav.txt"]
    assert keys(bucket.named_by("radio/a.wav")) == ["radio/a.wav"]
    assert (keys(bucket.named_by("new")), bucket.find("radio/gone.wav")) == ([], None)
    # What may not be seen is not taken to be gone.
    with pytest.raises(StoreError, match="policy"):
        bucket.find("tv/b.wav")
    with pytest.raises(StoreError, match="policy"):
        keys(bucket.named_by("tv"))


def test_a_named_object_needs_no_right_to_list(s3):
    s3.objects["a.wav"] = b"a"
    s3.fault = lambda request, _: request.query and refusal(403, "AccessDenied")
    assert keys(Bucket("audio").named_by("a.wav")) == ["a.wav"]


def test_a_missing_object_is_told_from_a_missing_bucket(s3):
    with pytest.raises(NotFoundError, match="s3://audio/a does not exist"):
        fetched("a")
    with pytest.raises(StoreError, match="the bucket's name"):
        Bucket("other").download("a", io.BytesIO())


def test_a_download_goes_on_where_it_broke_however_often(s3):
    s3.objects["a"] = CONTENT
    s3.fault = lambda _, reply: cut_short(reply, MB // 2)
    assert fetched("a") == CONTENT
    assert (len(s3.requests), s3.sent) == (7, len(CONTENT))


@pytest.mark.parametrize(
    ("later", "words"),
    [
        (lambda reply: cut_short(reply, 0), "Check the network"),
        (lambda reply: (206, reply[1] | {"ETag": '"new"'}, b"new"), "was replaced"),
        (lambda _: (200, {"ETag": etag(CONTENT)}, CONTENT[:9]), "ignores ranges"),
    ],
)
def test_a_download_that_cannot_go_on_fails(s3, later, words):
    s3.objects["a"] = CONTENT
    s3.fault = lambda _, reply: later(reply) if s3.requests[1:] else cut_short(reply, MB)
    with pytest.raises(StoreError, match=words):
        fetched("a")


def test_parts_of_an_object_read_like_a_file_whatever_the_cache_holds(s3, monkeypatch):
    monkeypatch.setattr(object_file, "_CACHED_BLOCKS", 3)
    small = object_file._BlockCache()
    monkeypatch.setattr(object_file, "_cache", lambda: small)
    s3.objects["a"], draws = CONTENT, random.Random(1)
    with open_location("s3://audio/a") as file:
        for start in [len(CONTENT) - 1, len(CONTENT) + 1, *draws.sample(range(3 * MB), 15)]:
            file.seek(start)
            assert file.read(size := draws.randrange(MB)) == CONTENT[start : start + size]


def test_parts_of_two_versions_are_never_joined(s3):
    s3.objects["versions"] = CONTENT
    with open_location("s3://audio/versions") as file:
        assert file.read(9) == CONTENT[:9]
        s3.objects["versions"] = CONTENT[::-1]
        with pytest.raises(StoreError, match="was replaced"):
            file.read()
    assert open_location("s3://audio/versions").read() == CONTENT[::-1]


def test_one_key_that_stays_fails_a_delete_and_no_checksum_is_demanded(s3):
    s3.fault = lambda request, _: request.key == "locked" and refusal(403, "AccessDenied")
    bucket = Bucket("audio")
    bucket.upload("a", io.BytesIO(b"a"))
    assert s3.objects == {"a": b"a"}
    bucket.delete(["a", "gone"])
    assert not s3.objects
    with pytest.raises(StoreError, match="AccessDenied"):
        bucket.delete(["a", "locked", "b"])
    assert {request.command for request in s3.requests} == {"PUT", "DELETE"}
    assert not [name for r in s3.requests for name in r.headers if "checksum" in name.lower()]


def test_an_untidy_bucket_is_indexed_once_and_without_a_failure(s3, collection):
    s3.objects |= {"r/": b"", "r/x/": b"", "r/x//a.wav": sound(0), "r/x/b.wav": sound(1)}
    assert [collection.index("s3://audio/r") for _ in "12"] == [{"new": 2}, {"unchanged": 2}]
    assert collection.index("s3://audio/r/x//a.wav") == {"unchanged": 1}
