"""Playing a stretch of an object fetches little more than that stretch."""

import io
import wave

import numpy as np
import pytest

from support.archives import samples, sound
from support.fake_s3 import refusal
from support.media import RATE, encode
from support.serving import Server, assert_problem, earmark

pytestmark = pytest.mark.slow


def test_stretches_are_exact_fetched_once_and_only_of_the_content_that_was_analysed(s3, tmp_path):
    mp3 = encode(samples(0, 120), format="mp3", codec="libmp3lame")
    s3.objects |= {"r/a.wav": (talk := sound(0, 300)), "r/b.mp3": mp3}
    indexed = earmark("index", "s3://audio/r", env={"EARMARK_DATA_DIR": str(tmp_path / "data")})
    assert indexed.returncode == 0, indexed.stderr
    with Server(tmp_path, sources="s3://audio/r") as server:
        ids = {r["name"]: r["id"] for r in server.http.get("/v1/recordings").json()["recordings"]}

        def play(name, start):
            s3.sent = 0
            return server.http.get(
                f"/v1/recordings/{ids[name]}/audio?start={start}&end={start + 2}"
            )

        def assert_plays(start):
            with wave.open(io.BytesIO(play("a.wav", start).raise_for_status().content)) as reader:
                heard = np.frombuffer(reader.readframes(9 * RATE), "<i2")
            original = np.frombuffer(talk[44:], "<i2")[start * RATE : (start + 2) * RATE]
            np.testing.assert_allclose(heard, original, atol=1)

        assert_plays(200)
        assert 0 < s3.sent < len(talk) / 3

        # An MP3 is read from its start, but not for every stretch.
        uploaded = server.http.post("/v1/playback?start=100&end=102", files={"file": mp3})
        assert play("b.mp3", 100).content == uploaded.content
        assert (play("b.mp3", 60).status_code, s3.sent) == (200, 0)

        s3.fault = lambda request, _: request.command == "GET" and refusal(403, "ExpiredToken")
        assert_problem(play("a.wav", 120), 503, "store_unavailable", "ExpiredToken")

        # The same content has another ETag once it has been uploaded in parts.
        s3.fault = lambda _, reply: (reply[0], reply[1] | {"ETag": '"parts-2"'}, reply[2])
        assert_plays(120)

        s3.fault = lambda request, reply: None
        s3.objects["r/a.wav"] = sound(1, 300)
        assert_problem(play("a.wav", 200), 409, "source_unavailable", "has changed")
        del s3.objects["r/a.wav"]
        assert_problem(play("a.wav", 200), 409, "source_unavailable", "is gone")
