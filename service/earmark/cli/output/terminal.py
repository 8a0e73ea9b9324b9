"""An analysis for people to read."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from earmark.clock import format_time
from earmark.exports.text import one_line
from earmark.results import Analysis, ModelResult, Segment

_COLOURS = ("blue", "yellow", "green", "magenta", "cyan", "red")
# An empty, a partly filled and a filled cell.
_CELLS, _ASCII_CELLS = "·▄█", ".-#"


def show(console: Console, analysis: Analysis) -> None:
    audio = analysis.audio
    for result in analysis.results:
        speed = f"{result.timing.times_real_time:,.0f}x real time"
        facts = f"  {format_time(audio.duration)}, {result.model}, {speed}"
        console.print(Text.assemble((one_line(audio.name), "bold"), (facts, "dim")), soft_wrap=True)
        if console.is_terminal and audio.duration:
            console.print(_timeline(result, audio.start, audio.duration, console))
        console.print(_table(result.segments) if result.segments else "No segments.\n")


def _table(segments: Sequence[Segment]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=True)
    for heading in ("start", "end", "label", "confidence"):
        table.add_column(heading, justify="left" if heading == "label" else "right")
    for s in segments:
        table.add_row(
            format_time(s.start), format_time(s.end), Text(one_line(s.label)), f"{s.confidence:.2f}"
        )
    return table


def _timeline(result: ModelResult, start_s: float, duration_s: float, console: Console) -> Table:
    names = {label: Text(one_line(label)) for label in result.totals}
    longest = max((name.cell_len for name in names.values()), default=0)
    width = max(20, min(console.width, 120) - longest - len(format_time(duration_s)) - 2)
    cells = _ASCII_CELLS if console.options.ascii_only else _CELLS
    grid = Table.grid(padding=(0, 1))
    for number, (label, total_s) in enumerate(result.totals.items()):
        shares = [0.0] * width
        for segment in (s for s in result.segments if s.label == label):
            first, last = ((t - start_s) / duration_s * width for t in (segment.start, segment.end))
            for cell in range(max(0, int(first)), min(width, int(last) + 1)):
                shares[cell] += min(last, cell + 1) - max(first, cell)
        lane = "".join(cells[(share > 0.01) + (share > 0.5)] for share in shares)
        grid.add_row(
            names[label], Text(lane, _COLOURS[number % len(_COLOURS)]), format_time(total_s)
        )
    begin = format_time(start_s)
    grid.add_row(
        "", Text(begin + format_time(start_s + duration_s).rjust(width - len(begin)), "dim")
    )
    return grid
