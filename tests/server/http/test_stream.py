import json
from contextlib import suppress
from socket import create_connection

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from earmark.audio.file_source import read_samples
from support.media import EXAMPLE, RATE, encode, pcm16, programme, resampled, wav
from support.serving import Server, eventually, segments_of

END = json.dumps({"type": "end"})
SHOW = read_samples(EXAMPLE)


def opened(server, query="sample_rate=16000", **options):
    return connect(f"ws://127.0.0.1:{server.port}/v1/stream?{query}", proxy=None, **options)


def drained(socket):
    """Every remaining event, and how the socket was closed."""
    events = []
    while True:
        try:
            events.append(json.loads(socket.recv(timeout=60)))
        except ConnectionClosed as closed:
            return events, closed.rcvd


def closed_segments(events, model):
    found = [e for e in events if e["type"] == "close" and e["model"] == model]
    found.sort(key=lambda e: (e["start"], e["end"], e["label"]))
    return [{key: e[key] for key in ("label", "start", "end", "confidence")} for e in found]


@settings(max_examples=10)
@given(
    rate=st.sampled_from([8000, 16_000, 44_100]),
    encoding=st.sampled_from(["s16le", "f32le"]),
    longest=st.sampled_from([3000, 40_000, 900_000]),
    seed=st.integers(0, 1000),
)
def test_any_chunking_closes_the_segments_that_detect_gives(server, rate, encoding, longest, seed):
    rng = np.random.default_rng(seed)
    samples = resampled(SHOW[rng.integers(RATE) : rng.integers(20 * RATE, 38 * RATE)], rate)
    if encoding == "s16le":
        data, file = pcm16(samples), wav(samples, rate)
    else:
        data, file = samples.tobytes(), encode(samples, format="wav", codec="pcm_f32le", rate=rate)
    with opened(server, f"sample_rate={rate}&encoding={encoding}&model=tcn&model=hybrid") as socket:
        while data:
            size = rng.integers(longest)
            socket.send(data[:size])
            data = data[size:]
        socket.send(END)
        events, close = drained(socket)
    expected = server.detect(file, model=["tcn", "hybrid"]).json()
    assert {model: closed_segments(events, model) for model in ("tcn", "hybrid")} == segments_of(
        expected
    )
    assert (events[-1], close.code) == (
        {"type": "end", "duration": expected["audio"]["duration"]},
        1000,
    )


def test_a_segment_opens_after_three_seconds_of_audio_past_its_start(server):
    with opened(server) as socket:
        assert json.loads(socket.recv(60)) == {"type": "ready", "models": ["tcn"]}
        for block in np.split(programme()[: 5 * RATE], 50):
            socket.send(pcm16(block))
        event = json.loads(socket.recv(60))
    assert (event["type"], event["label"], event["start"]) == (
        "open",
        "speech",
        pytest.approx(2, abs=0.4),
    )


@pytest.mark.parametrize(
    ("query", "frame", "code", "reason"),
    [
        ("", None, 1008, "sample_rate is missing"),
        ("sample_rate=3", None, 1008, "sample_rate='3' is not valid"),
        ("sample_rate=8000&rate=1", None, 1008, "no option 'rate'"),
        ("sample_rate=8000&label=犬" + "犬" * 60, None, 1008, "no label"),
        ("sample_rate=8000", "hello", 1003, "binary frames"),
        ("sample_rate=8000", wav(programme()[:100]), 1003, "raw PCM"),
        ("sample_rate=8000", bytes(2**20 + 1), 1009, "1 MB"),
        ("sample_rate=8000", bytes(5 * 2**20), 1009, ""),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_bad_options_and_frames_get_an_error_event_and_a_close_reason(
    server, query, frame, code, reason
):
    with opened(server, query) as socket:
        if frame:
            socket.recv(60)
            with suppress(ConnectionClosed):
                socket.send(frame)
        events, close = drained(socket)
    assert (close.code, reason in close.reason) == (code, True)
    assert (events[-1]["type"], reason in events[-1]["detail"]) == ("error", True)


def test_another_sites_page_cannot_open_a_stream(server):
    with pytest.raises(InvalidStatus, match="403"):
        opened(server, origin="https://evil.example")


@pytest.mark.parametrize("origin", [None, "http://evil.example"])
def test_no_stream_opens_under_a_foreign_name(server, origin):
    with (
        create_connection(("127.0.0.1", server.port)) as loopback,
        pytest.raises(InvalidStatus, match="403"),
    ):
        connect("ws://evil.example/v1/stream?sample_rate=16000", sock=loopback, origin=origin)


def test_keys_limits_and_idle_time_outs_apply(tmp_path):
    limits = {"max_streams": 1, "max_duration_s": 9, "upload_timeout_s": 3}
    with Server(tmp_path, api_keys="k/1=", key="k/1=", **limits) as server:
        with pytest.raises(InvalidStatus, match="401"):
            opened(server)
        with opened(server, subprotocols=[f"earmark.key.{b'k/1='.hex()}"]) as idle:
            idle.recv(60)
            with opened(server, additional_headers={"X-API-Key": "k/1="}) as second:
                assert drained(second)[1].code == 1013
            assert "No audio came for 3 s" in drained(idle)[1].reason
        eventually(lambda: not server.metric('earmark_requests_under_way{kind="streams"}'))
        with opened(server, additional_headers={"X-API-Key": "k/1="}) as socket:
            socket.send(pcm16(programme()))
            events, close = drained(socket)
        assert (close.code, "limit of 9 s" in close.reason) == (1009, True)
        assert [segment["label"] for segment in closed_segments(events, "tcn")] == ["speech"]


@pytest.mark.parametrize("asked", [True, False])
def test_a_heartbeat_tells_how_much_was_analysed_but_only_to_those_who_ask(server, asked):
    with opened(server, "sample_rate=16000" + "&heartbeat=true" * asked) as socket:
        for _ in range(10):
            socket.send(pcm16(np.zeros(RATE // 2, "f4")))
        socket.send(END)
        events, _ = drained(socket)
    assert [e["type"] for e in events] == ["ready", *["heartbeat"] * 5 * asked, "end"]
    assert [e["duration"] for e in events[1:-1]] == [1, 2, 3, 4, 5][: 5 * asked]
