"""How far a request under way has come."""

import io

import numpy as np
import pytest

from earmark.audio.file_source import FileSource
from earmark.options import Options
from support.media import RATE, encode, wav
from support.serving import Server, assert_problem, endless_audio, eventually

MINUTE = np.zeros(60 * RATE, "f4")


def reports(content, **options):
    source = FileSource(io.BytesIO(content), Options(**options))
    return [source.progress() for _ in source.blocks()]


@pytest.mark.parametrize(("start", "end"), [(0, None), (20, None), (10, 50), (0, 900)])
def test_the_share_is_that_of_the_range(start, end):
    shares, times = zip(*reports(wav(MINUTE), start=start, end=end), strict=True)
    assert shares == pytest.approx([(t - start) / (min(end or 60, 60) - start) for t in times])
    assert shares[0] < 0.5
    assert shares[-1] == 1


def test_without_a_length_there_is_only_the_time_reached():
    live = encode(MINUTE, format="matroska", codec="flac", options={"live": "1"})
    shares, times = zip(*reports(live), strict=True)
    assert (set(shares), times[-1]) == ({None}, 60)


@pytest.mark.slow
def test_only_its_own_key_follows_a_request_and_only_while_it_lasts(tmp_path):
    with Server(tmp_path, key="one", api_keys="one,two") as server:

        def ask(key="one"):
            return server.http.get("/v1/progress/mine", headers={"X-API-Key": key})

        content = endless_audio()
        with server.begin_upload(len(content), key="one\r\nX-Request-ID: mine") as upload:
            upload.sendall(content)
            first = eventually(lambda: ask().json().get("progress"))
            eventually(lambda: first < ask().json()["progress"] < 1)
            assert_problem(ask("two"), 404, "not_found", "X-Request-ID")
        eventually(lambda: ask().status_code == 404)
        reply = server.http.post(
            "/v1/detect", content=wav(MINUTE), headers={"X-Request-ID": "mine"}
        )
        assert (reply.status_code, ask().status_code) == (200, 404)
