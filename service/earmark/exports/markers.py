"""One marker per segment, for editors: DaVinci Resolve, Premiere Pro and Reaper."""

from xml.etree import ElementTree

from earmark.exports.tables import csv_cells, csv_text
from earmark.exports.text import THREE_DIGITS, TWO_DIGITS, captioned, confidence_of, one_line, stem
from earmark.exports.timecode import FrameClock
from earmark.exports.xmeml import add, as_text, rate_of, timecode_of
from earmark.results import RECORDING_START, Analysis

_RESOLVE_COLOURS = {"speech": "Blue", "music": "Yellow", "applause": "Green", "laughter": "Pink"}
# Resolve has sixteen colours, so named sounds of a kind share one.
_RESOLVE_COLOURS |= {
    label: colour
    for colour, labels in {
        "Cocoa": "dog cat bird rooster frog insect livestock",
        "Rose": "cough sneeze scream crying singing cheering snoring burp",
        "Red": "siren horn alarm bell chime doorbell telephone gunshot fireworks",
        "Purple": "engine helicopter aircraft train chainsaw",
        "Sky": "rain thunder wind waves water fire",
        "Sand": "clock glass knock door footsteps typing toilet dishes paper zipper coin",
    }.items()
    for label in labels.split()
}
_EDL_TITLE_LENGTH = 70


def write_edl(analysis: Analysis) -> str:
    """CMX 3600 as Resolve writes its markers: a one-frame event, and a line that describes it."""
    clock = FrameClock.of(analysis.audio)
    lines = [
        f"TITLE: {one_line(stem(analysis.audio.name))[:_EDL_TITLE_LENGTH]}",
        f"FCM: {'DROP FRAME' if clock.drop_frame else 'NON-DROP FRAME'}",
        "",
    ]
    frame = -1
    for number, (segment, text) in enumerate(captioned(analysis), 1):
        # Resolve keeps only one marker per frame.
        frame = max(frame + 1, clock.frame_at(segment.start))
        times = f"{clock.timecode(frame)} {clock.timecode(frame + 1)}"
        colour = _RESOLVE_COLOURS.get(segment.label, "Cyan")
        length = max(1, clock.frame_at(segment.end) - frame)
        lines += [
            f"{number:03}  001      V     C        {times} {times}  ",
            f" |C:ResolveColor{colour} |M:{text.replace('|', '/')} |D:{length}",
            "",
        ]
    return "\r\n".join(lines) + "\r\n"


def write_fcp7xml(analysis: Analysis) -> str:
    """Final Cut Pro 7's interchange format: an empty sequence that holds the markers."""
    audio, clock = analysis.audio, FrameClock.of(analysis.audio)
    rate = rate_of(clock)
    picture = {"rate": rate, "width": 1920, "height": 1080, "pixelaspectratio": "square"}
    sequence = {
        "name": one_line(stem(audio.name)),
        "duration": clock.frame_at(audio.start + audio.duration),
        "rate": rate,
        "timecode": timecode_of(clock),
        "media": {
            "video": {"format": {"samplecharacteristics": picture}, "track": {}},
            "audio": {"track": {}},
        },
    }
    root = ElementTree.Element("xmeml", version="4")
    add(root, "sequence", sequence)
    # As text, since elements would take five times as long, and far more memory.
    markers = []
    for segment, name in captioned(analysis, _name_element):
        first = clock.frame_at(segment.start)
        markers.append(
            f"    <marker>\n      {name}\n"
            f"      <comment>confidence {confidence_of(segment):.2f}</comment>\n"
            f"      <in>{first}</in>\n"
            f"      <out>{max(first + 1, clock.frame_at(segment.end))}</out>\n    </marker>\n"
        )
    before, *after = as_text(root).rpartition("  </sequence>")
    return "".join([before, *markers, *after])


def _name_element(text: str) -> str:
    element = ElementTree.Element("name")
    element.text = text
    return ElementTree.tostring(element, encoding="unicode")


def write_reaper(analysis: Analysis) -> str:
    """The table that Reaper's Region/Marker Manager imports. An `R` makes a row a region."""
    zero = round(analysis.audio.time_reference or 0, 3)
    rows = [("M1", RECORDING_START, _minutes_and_seconds(zero), "", "")] if zero else []
    return csv_text([("#", "Name", "Start", "End", "Length"), *rows]) + "".join(
        f"R{number},{name}{_minutes_and_seconds(zero + s.start)},"
        f"{_minutes_and_seconds(zero + s.end)},{_minutes_and_seconds(s.end - s.start)}\r\n"
        for number, (s, name) in enumerate(captioned(analysis, csv_cells), 1)
    )


def _minutes_and_seconds(seconds: float) -> str:
    # Reaper would take a bare number for measures and beats.
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    hours, minutes = divmod(whole // 60, 60)
    lead = f"{hours}:{TWO_DIGITS[minutes]}" if hours else minutes
    return f"{lead}:{TWO_DIGITS[whole % 60]}.{THREE_DIGITS[milliseconds]}"
