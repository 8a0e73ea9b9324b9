"""`earmark cut` against ffmpeg, for audio and for video, and its memory. Needs ffmpeg."""

import json
import re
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
from earmark.cutting.video.picture import SETTINGS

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
X264 = (
    "-c:v",
    "libx264",
    *(x for name, value in SETTINGS["libx264"].items() for x in (f"-{name}", value)),
)
AAC = ("-c:a", "aac", "-b:a", "128k")
FRAME_RATE = 30
# Of every five seconds, so that hardly a frame can go undecoded.
KEPT_S = 4.5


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
    run(*FFMPEG, "-i", work / "original.wav", *ENCODERS["mp3"], short)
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


def make_video(work: Path, size: str, seconds: int) -> Path:
    """A moving test picture with grain, as a camera's has, over the shows' sound."""
    path = work / f"{size}-{seconds}.mp4"
    picture = f"testsrc2=size={size}:rate={FRAME_RATE},noise=alls=4:allf=t"
    inputs = ("-f", "lavfi", "-i", picture, "-stream_loop", -1, "-i", work / "original.wav")
    encoder = ("-c:v", "libx264", "-preset", "superfast", "-g", 2 * FRAME_RATE)
    run(*FFMPEG, *inputs, "-t", seconds, *encoder, *AAC, path)
    return path


def video_cut(work: Path, source: Path, seconds: int, *flags: str) -> list[str]:
    labels = work / f"{seconds}.txt"
    labels.write_text("".join(f"{s}\t{s + KEPT_S}\tspeech\n" for s in range(0, seconds, 5)))
    options = ("--keep", "speech", "--from", labels, "--format", "mp4", *flags)
    return cut_command(source, work / "".join(["video", *flags]), *options)


def video_speed(work: Path, seconds: int, rounds: int) -> str:
    source = make_video(work, "1280x720", seconds)
    picture = f"select='lt(mod(n,{5 * FRAME_RATE}),{KEPT_S * FRAME_RATE})',setpts=N/{FRAME_RATE}/TB"
    sound = f"aselect='lt(mod(t,5),{KEPT_S})',asetpts=N/SR/TB"
    theirs = (*FFMPEG, "-i", source, "-vf", picture, "-af", sound, "-r", FRAME_RATE, *X264, *AAC)
    actions = {
        "ffmpeg": partial(run, *theirs, work / "plain.mp4"),
        "`earmark cut`": partial(run, *video_cut(work, source, seconds)),
    }
    times = in_turns(actions, rounds=rounds)
    results = [work / "plain.mp4", *(work / "video").glob("*.mp4")]
    rows = [
        [
            name,
            f"{own_s:.1f} s, {own_s / times['ffmpeg']:.2f} times",
            f"{path.stat().st_size / 2**20:.1f} MB",
            f"{psnr_db(path, source, picture):.1f} dB",
        ]
        for (name, own_s), path in zip(times.items(), results, strict=True)
    ]
    return table([f"{seconds} s of 720p", "Time", "Size", "PSNR against the source"], rows)


def psnr_db(result: Path, source: Path, selection: str) -> float:
    graph = f"[1:v]{selection}[kept];[0:v][kept]psnr"
    command = ["ffmpeg", "-i", result, "-i", source, "-lavfi", graph, "-an", "-f", "null", "-"]
    log = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stderr
    return float(re.findall(r"average:([\d.]+)", log)[-1])


def video_memory(work: Path) -> str:
    short, long = make_video(work, "320x180", 60), work / "long.mp4"
    run(*FFMPEG, "-stream_loop", REPEATS - 1, "-i", short, "-c", "copy", long)
    rows = [
        [
            f"{seconds // 60} min",
            *(f"{peak_mb(video_cut(work, path, seconds, *x)):.0f} MB" for x in ([], ["--copy"])),
        ]
        for path, seconds in ((short, 60), (long, 60 * REPEATS))
    ]
    return table(["A video of 320x180", "Peak memory", "With `--copy`"], rows)


def main() -> None:
    parser = parser_with_material(__doc__)
    parser.add_argument("--minutes", type=int, default=18, help="an even number, up to 40")
    parser.add_argument("--video-seconds", type=int, default=60, help="a multiple of 5")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--only", choices=("speed", "memory", "video-speed", "video-memory"))
    args = parser.parse_args()
    version = run("ffmpeg", "-version").split()[2]
    method = f"{machine()}, ffmpeg {version}. Rounds: {args.rounds}."
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        write_audio(work / "original.wav", shows(args.material, args.minutes), stereo_rate=44_100)
        parts = {
            "speed": lambda: f"{speed(work, args.minutes, args.rounds)}\n\n{method}",
            "memory": lambda: memory(work, args.minutes),
            "video-speed": lambda: (
                f"{video_speed(work, args.video_seconds, args.rounds)}\n\n{method}"
            ),
            "video-memory": lambda: video_memory(work),
        }
        for name in [args.only] if args.only else parts:
            publish("benchmarks.md", f"cut-{name}", parts[name]())


if __name__ == "__main__":
    main()
