"""`earmark cut` against ffmpeg's plain transcode, and its memory. Needs ffmpeg."""

import json
import subprocess
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.material import parser_with_material
from benchmarks.records import machine, publish, table
from benchmarks.rig import EARMARK, in_turns, run, shows, write_audio

FFMPEG = ("ffmpeg", "-v", "error", "-y")
# What `cut` chooses for these sources, so that both do the same encoding.
ENCODERS = {
    "mp3": ("-c:a", "libmp3lame", "-b:a", "128k"),
    "m4a": ("-c:a", "aac", "-b:a", "128k"),
    "flac": ("-c:a", "flac"),
    "wav": ("-c:a", "pcm_s16le"),
}
CUTS = {"part": "--keep speech", "most": "--remove laughter"}
REPEATS, MANY = 10, 5000


def cut_command(source: Path, folder: Path, *flags: object) -> list[str]:
    return list(map(str, [*EARMARK, "cut", source, *flags, "--force", "--output-dir", folder]))


def kept_s(time_map: Path) -> float:
    return float(sum(file["duration"] for file in json.loads(time_map.read_text())["files"]))


def speed(work: Path, minutes: int, rounds: int) -> str:
    rows = []
    for suffix, encoder in ENCODERS.items():
        source = work / f"show.{suffix}"
        run(*FFMPEG, "-i", work / "original.wav", *encoder, source)
        actions = {
            "ffmpeg": partial(run, *FFMPEG, "-i", source, *encoder, work / f"plain.{suffix}")
        } | {
            flags: partial(run, *cut_command(source, work / name, *flags.split()))
            for name, flags in CUTS.items()
        }
        seconds = in_turns(actions, rounds=rounds)
        ffmpeg_s = seconds.pop("ffmpeg")
        found = [f"{cut_s:.1f} s, {cut_s / ffmpeg_s:.2f} times" for cut_s in seconds.values()]
        rows.append([suffix.upper(), f"{ffmpeg_s:.1f} s", *found])
    columns = [
        f"`{flags}`, which keeps {kept_s(*(work / name).glob('*.wav.map.json')) / 60 / minutes:.0%}"
        for name, flags in CUTS.items()
    ]
    return table([f"{minutes} minutes as", "ffmpeg", *columns], rows)


def peak_mb(command: list[str]) -> float:
    """Resident memory of the command and its child, with shared pages counted in each."""
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children()]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
    if process.returncode:
        raise RuntimeError(f"{command} ended with status {process.returncode}")
    return peak / 2**20


def memory(work: Path, minutes: int) -> str:
    short, long, labels = work / "show.mp3", work / "long.mp3", work / "many.txt"
    run(*FFMPEG, "-stream_loop", REPEATS - 1, "-i", short, "-c", "copy", long)
    step_s = 60 * minutes * REPEATS / MANY
    labels.write_text(
        "".join(f"{n * step_s:.3f}\t{(n + 0.25) * step_s:.3f}\tspeech\n" for n in range(MANY))
    )
    whole = f"{minutes * REPEATS} minutes"
    cases = {
        f"{minutes} minutes, detected": (short, []),
        f"{whole}, detected": (long, []),
        f"{whole}, {MANY:,} saved segments joined": (long, ["--from", labels]),
        f"{whole}, {MANY:,} saved segments as clips": (long, ["--from", labels, "--clips"]),
    }
    rows = [
        [name, f"{peak_mb(cut_command(source, work / 'out', '--keep', 'speech', *flags)):.0f} MB"]
        for name, (source, flags) in cases.items()
    ]
    return table(["`--keep speech` on an MP3 of", "Peak memory"], rows)


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("--minutes", type=int, default=18, help="an even number, up to 40")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--only", choices=("speed", "memory"))
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        write_audio(work / "original.wav", shows(args.material, args.minutes), stereo_rate=44_100)
        if args.only != "memory":
            version = run("ffmpeg", "-version").split()[2]
            found = speed(work, args.minutes, args.rounds)
            method = f"{machine()}, ffmpeg {version}. Rounds: {args.rounds}."
            publish("benchmarks.md", "cut-speed", f"{found}\n\n{method}")
        if args.only != "speed":
            run(*FFMPEG, "-i", work / "original.wav", *ENCODERS["mp3"], work / "show.mp3")
            publish("benchmarks.md", "cut-memory", memory(work, args.minutes))


if __name__ == "__main__":
    main()
