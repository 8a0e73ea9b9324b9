"""One file, from its bytes to its segments: against ffmpeg, on two cores, and in part.

Needs curl and ffmpeg.
"""

import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import earmark
from benchmarks.material import parser_with_material
from benchmarks.records import machine, publish, table
from benchmarks.rig import EARMARK, Server, in_turns, run, shows, write_audio

MINUTES, LONG_REPEATS = 10, 12
FORMATS = {"MP3": ".mp3", "AAC": ".m4a", "FLAC": ".flac", "WAV": ".wav", "Opus": ".opus"}
FFMPEG = ("ffmpeg", "-nostdin", "-v", "error", "-threads", 1)
TCN = "model=tcn"


def converted(source: Path, name: str, *options: object) -> Path:
    run(*FFMPEG, "-i", source, *options, source.with_name(name))
    return source.with_name(name)


def ffmpeg_decoding(file: Path) -> None:
    run(*FFMPEG, "-i", file, "-ac", 1, "-ar", 16_000, "-f", "null", "-", cores=[0])


def against_ffmpeg(server: Server, files: dict[str, Path], rounds: int) -> str:
    rows = []
    for name, file in files.items():
        moment = converted(file, f"moment{file.suffix}", "-t", 0.2)
        times = in_turns(
            {
                "ours": partial(server.curl, file, TCN),
                "theirs": partial(ffmpeg_decoding, file),
                "our start": partial(server.curl, moment, TCN),
                "their start": partial(ffmpeg_decoding, moment),
            },
            rounds=rounds,
        )
        ours, theirs = times["ours"] - times["our start"], times["theirs"] - times["their start"]
        speed = f"{60 * MINUTES / ours:,.0f}"
        rows.append([name, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}", speed])
    return table(["Format", "Earmark", "ffmpeg", "Ratio", "Earmark, times real time"], rows)


def all_models(server: Server, files: dict[str, Path], rounds: int) -> str:
    rows = []
    for name in ("MP3", "AAC", "FLAC"):
        asked = {query: partial(server.curl, files[name], query) for query in (TCN, "")}
        one, every = in_turns(asked, rounds=rounds).values()
        rows.append([name, f"{one:.2f} s", f"{every:.2f} s", f"{every / one:.2f}"])
    return table(["Format", "`tcn`", "No model named", "Ratio"], rows)


def two_cores(both: Server, apart: list[Server], file: Path, query: str, rounds: int) -> list[str]:
    """Two servers with a core each show what the machine's second core can give at all."""
    replies: dict[Server, str] = {}

    def ask(*servers: Server) -> None:
        found = threads.map(lambda server: server.curl(file, query), servers)
        replies.update(zip(servers, found, strict=True))

    ways = {"one": apart[:1], "two": [both], "apart": apart}
    with ThreadPoolExecutor() as threads:
        times = in_turns({way: partial(ask, *own) for way, own in ways.items()}, rounds=rounds)
    first, *others = (
        [result.segments for result in earmark.Analysis.from_json(reply).results]
        for reply in replies.values()
    )
    if any(other != first for other in others):
        raise SystemExit("Two cores found other segments than one.")
    gain, most = times["one"] / times["two"], 2 * times["one"] / times["apart"]
    seconds = [f"{times[way]:.2f} s" for way in ("one", "two")]
    return [*seconds, f"{gain:.2f}", f"{most:.2f}", f"{gain / most:.0%}"]


def long_file(way: str, analyse: Callable[[int, float], object], rounds: int) -> list[str]:
    """`analyse` takes a number of cores and a start."""
    cases = {"one": (1, 0), "two": (2, 0), "last": (1, 60 * (MINUTES * LONG_REPEATS - 1))}
    times = in_turns({n: partial(analyse, *case) for n, case in cases.items()}, rounds=rounds)
    return [
        way,
        f"{times['one']:.1f} s",
        f"{times['two']:.1f} s, {times['one'] / times['two']:.2f} times as fast",
        f"{times['last']:.2f} s, {times['last'] / times['one']:.2f} of the whole",
    ]


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="a fifth as many for long files")
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as temporary,
        closing(Server(Path(temporary, "one"), cores=[0])) as one,
        closing(Server(Path(temporary, "other"), cores=[1])) as other,
        closing(Server(Path(temporary, "two"), cores=[0, 1])) as two,
    ):
        samples = shows(args.material, MINUTES)
        wav = write_audio(Path(temporary, "source.wav"), samples, stereo_rate=44_100)
        files = {name: converted(wav, f"file{suffix}") for name, suffix in FORMATS.items()}
        long = wav.with_name("long.mp3")
        run(*FFMPEG, "-stream_loop", LONG_REPEATS - 1, "-i", files["MP3"], "-c", "copy", long)
        for server in (one, other, two):
            server.settle()
            server.curl(files["MP3"])

        def request(cores: int, start_s: float) -> str:
            return (one, two)[cores - 1].curl(long, f"{TCN}&start={start_s}")

        def command(cores: int, start_s: float) -> str:
            flags = ["--model", "tcn", "--format", "json", "--start", start_s]
            return run(*EARMARK, "detect", long, *flags, cores=range(cores))

        publish("benchmarks.md", "formats", against_ffmpeg(one, files, args.rounds))
        publish("benchmarks.md", "all-models", all_models(one, files, args.rounds))
        rows = [
            [name + asked, *two_cores(two, [one, other], files[name], query, args.rounds)]
            for asked, query in ((", `tcn`", TCN), (", no model named", ""))
            for name in ("MP3", "AAC")
        ]
        header = ["Request", "One core", "Two cores", "Gain", "Two processes gain", "Share"]
        publish("benchmarks.md", "cores", table(header, rows))
        rounds = -(-args.rounds // 5)
        rows = [
            long_file("A request, with its upload", request, rounds),
            long_file("`earmark detect`, with its start", command, rounds),
        ]
    header = ["Two hours of MP3", "One core", "Two cores", "Only the last minute, one core"]
    publish("benchmarks.md", "long", table(header, rows))
    publish("benchmarks.md", "machine", f"Tables that name no machine come from: {machine()}.")


if __name__ == "__main__":
    main()
