"""One file, from its bytes to its segments: against ffmpeg, long, and in part.

Needs curl and ffmpeg.
"""

import tempfile
from collections.abc import Callable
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


def long_file(way: str, analyse: Callable[[int, float], str], rounds: int) -> list[str]:
    """`analyse` takes a number of cores and a start, and gives JSON."""
    replies: dict[str, earmark.Analysis] = {}

    def action(name: str, cores: int, start_s: float) -> None:
        replies[name] = earmark.Analysis.from_json(analyse(cores, start_s))

    cases = {"one": (1, 0), "two": (2, 0), "last": (1, 60 * (MINUTES * LONG_REPEATS - 1))}
    times = in_turns({n: partial(action, n, *case) for n, case in cases.items()}, rounds=rounds)
    if replies["one"].segments != replies["two"].segments:
        raise SystemExit("Two cores found other segments than one.")
    return [
        way,
        f"{times['one']:.1f} s",
        f"{times['two']:.1f} s, {times['one'] / times['two']:.2f} times as fast",
        f"{times['last']:.2f} s, {times['last'] / times['one']:.2f} of the whole",
    ]


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as temporary,
        closing(Server(Path(temporary, "one"), cores=[0])) as one,
        closing(Server(Path(temporary, "two"), cores=[0, 1])) as two,
    ):
        samples = shows(args.material, MINUTES)
        wav = write_audio(Path(temporary, "source.wav"), samples, stereo_rate=44_100)
        files = {name: converted(wav, f"file{suffix}") for name, suffix in FORMATS.items()}
        long = wav.with_name("long.mp3")
        run(*FFMPEG, "-stream_loop", LONG_REPEATS - 1, "-i", files["MP3"], "-c", "copy", long)
        for server in (one, two):
            server.settle()
            server.curl(files["MP3"], TCN)

        def request(cores: int, start_s: float) -> str:
            return (one, two)[cores - 1].curl(long, f"{TCN}&start={start_s}")

        def command(cores: int, start_s: float) -> str:
            flags = ["--model", "tcn", "--format", "json", "--start", start_s]
            return run(*EARMARK, "detect", long, *flags, cores=range(cores))

        publish("benchmarks.md", "formats", against_ffmpeg(one, files, args.rounds))
        rows = [
            long_file("A request, with its upload", request, args.rounds),
            long_file("`earmark detect`, with its start", command, args.rounds),
        ]
    header = ["Two hours of MP3", "One core", "Two cores", "Only the last minute, one core"]
    publish("benchmarks.md", "long", table(header, rows))
    publish("benchmarks.md", "machine", f"Tables that name no machine come from: {machine()}.")


if __name__ == "__main__":
    main()
