"""Live streams: how soon an event opens, how many streams a core holds, and memory over a day."""

import asyncio
import json
import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
from websockets.asyncio.client import connect

from benchmarks.material import parser_with_material, recordings, truth_table
from benchmarks.records import publish, table
from benchmarks.rig import Server, shows
from earmark.audio.file_source import read_samples
from earmark.clock import SAMPLE_RATE
from earmark.detection.analyser import Analyser
from earmark.detection.bundle import load_bundle
from earmark.detection.events import OpenEvent
from earmark.detection.live import LiveRun
from earmark.options import Options
from earmark_training.corpus import read_corpus

CROWDS, SECONDS, FRAME_S = (100, 400), 40, 0.1
FRAME = round(FRAME_S * SAMPLE_RATE)
END = json.dumps({"type": "end"})


def delays(material: Path) -> list[list[str]]:
    """In seconds of audio, fed 100 ms at a time. Computing adds the lag measured under load."""
    analyser = Analyser(load_bundle())
    truth = {clip.path.name: clip.spans for clip in read_corpus(truth_table(material, "shows"))}
    after_start, after_sound = [], []
    for path in recordings(material, "shows")[:10]:
        run, samples = LiveRun(analyser, Options()), read_samples(path)
        for first in range(0, len(samples), FRAME):
            for event in run.push(samples[first : first + FRAME]):
                if isinstance(event, OpenEvent):
                    start = event.start
                    after_start.append(run.duration_s - start)
                    onsets = [
                        s.start for s in truth[path.name] if s.sure and s.label == event.label
                    ]
                    after_sound += [run.duration_s - t for t in onsets if abs(t - start) < 1][:1]
    worst, (median, most) = max(after_start), np.percentile(after_sound, [50, 95])
    return [
        [
            f"From a segment's start to its `open` event, worst of {len(after_start)}",
            f"{worst:.2f} s",
        ],
        [
            "From the true onset, where one lies within 1 s: median and 95th percentile",
            f"{median:.2f} s and {most:.2f} s",
        ],
    ]


async def stream(
    server: Server, pcm: bytes, *, frame_bytes: int, repeats: int = 1, paced: bool
) -> float:
    """The seconds from the last audio to the last event."""
    url = f"ws://127.0.0.1:{server.port}/v1/stream?sample_rate={SAMPLE_RATE}"
    async with connect(url, proxy=None, max_queue=None, ping_interval=None) as socket:
        await socket.recv()
        started = time.monotonic()
        for _ in range(repeats):
            for number, first in enumerate(range(0, len(pcm), frame_bytes)):
                await asyncio.sleep(paced * (started + number * FRAME_S - time.monotonic()))
                await socket.send(pcm[first : first + frame_bytes])
        await socket.send(END)
        events = [json.loads(message) async for message in socket]
    if events[-1] != {"type": "end", "duration": repeats * len(pcm) / 2 / SAMPLE_RATE}:
        raise SystemExit(f"A stream ended with {events[-1]}.")
    return time.monotonic() - started - number * FRAME_S


async def crowd(server: Server, pcm: bytes, streams: int) -> list[str]:
    async def one(number: int) -> float:
        await asyncio.sleep(number / streams)
        own = pcm[number * 2 * 2 * SAMPLE_RATE :][: SECONDS * 2 * SAMPLE_RATE]
        return await stream(server, own, frame_bytes=2 * FRAME, paced=True)

    await stream(server, pcm[: 2 * SAMPLE_RATE], frame_bytes=2 * FRAME, paced=False)
    process = server.family()[0]
    process.cpu_percent()
    lag_s = max(await asyncio.gather(*map(one, range(streams))))
    found = f"{process.cpu_percent():.0f}% of the core; at most {lag_s:.2f} s behind at the end"
    return [
        f"{streams} real-time streams for {SECONDS} s, the server on one core",
        found,
    ]


async def day(server: Server, pcm: bytes) -> list[str]:
    with server.watching_memory() as memory:
        await stream(server, pcm, frame_bytes=1 << 20, repeats=24 * 60 // 18, paced=False)
    first, *_, last = (max(part) for part in np.array_split(memory, 24))
    return [
        "Peak memory in the first and the last of 24 hours of audio, sent at full speed",
        f"{first:.0f} MB and {last:.0f} MB",
    ]


def main() -> None:
    material = parser_with_material(__doc__).parse_args().material
    pcm = (shows(material, 18).clip(-1, 1) * 32767).astype("<i2").tobytes()
    rows = delays(material)
    with (
        tempfile.TemporaryDirectory() as work,
        closing(Server(Path(work), cores=[0], max_streams=max(CROWDS) + 1)) as server,
    ):
        server.settle()
        os.sched_setaffinity(0, {1})
        rows += [asyncio.run(crowd(server, pcm, streams)) for streams in CROWDS]
        rows.append(asyncio.run(day(server, pcm)))
    publish("benchmarks.md", "live", table(["Measure", "Found"], rows))


if __name__ == "__main__":
    main()
