"""A sequence in Final Cut Pro 7's XML, which Premiere Pro and DaVinci Resolve import."""

from fractions import Fraction
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from earmark.cutting.timelines.sequence import Frame, Sequence
from earmark.exports.xmeml import add, as_text, rate_of, timecode_of

_WITHOUT_PICTURE = Frame(1920, 1080, Fraction(1), is_on_its_side=False)
# The format knows a pixel's shape only by name.
_PIXEL_ASPECTS = {
    "square": 1.0,
    "NTSC-601": 0.9,
    "PAL-601": 1.08,
    "HD-(1440x1080)": 1.333,
    "DVCPROHD-1080i60": 1.5,
}
# These are also stored anamorphic, for a wide screen.
_WIDE_ASPECTS = {"NTSC-601": 1.2, "PAL-601": 1.44}


def write_fcp7xml(sequence: Sequence) -> str:
    """The format has one track for each channel. Premiere joins the two of a stereo track."""
    clock, media = sequence.clock, sequence.media
    root = Element("xmeml", version="4")
    header = {
        "name": sequence.name,
        "duration": sum(clip.end - clip.start for clip in sequence.clips),
        "rate": rate_of(clock),
        "timecode": timecode_of(clock),
    }
    parent = add(add(root, "sequence", header), "media", {})
    picture = _picture(sequence, media.frame or _WITHOUT_PICTURE, upright=True)
    video = add(parent, "video", {"format": {"samplecharacteristics": picture}})
    audio = add(parent, "audio", {"format": _sound(media.tracks[0].rate)})
    tracks = [("video", 1, add(video, "track", {}))] if media.frame else []
    for source in media.tracks:
        for channel in range(source.channels):
            track = add(audio, "track", {})
            if source.channels == 2:
                track.set("currentExplodedTrackIndex", str(channel))
                track.set("totalExplodedTrackCount", "2")
                track.set("premiereTrackType", "Stereo")
            tracks.append(("audio", len(audio) - 1, track))
    _add_clips(sequence, tracks)
    return as_text(root)


def _add_clips(sequence: Sequence, tracks: list[tuple[str, int, Element]]) -> None:
    offset = 0
    for number, clip in enumerate(sequence.clips, 1):
        end = offset + clip.end - clip.start
        times = {"start": offset, "end": end, "in": clip.start, "out": clip.end}
        fields = {"name": clip.name, "enabled": "TRUE", "duration": sequence.media.length}
        for kind, index, track in tracks:
            item = add(track, "clipitem", fields | {"rate": rate_of(sequence.clock)} | times)
            item.set("id", f"{kind}-{index}-{number}")
            if track.get("premiereTrackType"):
                item.set("premiereChannelType", "stereo")
            file = ElementTree.SubElement(item, "file", id="source")
            if number == 1 and track is tracks[0][2]:  # later ones refer to it
                _describe(file, sequence)
            add(item, "sourcetrack", {"mediatype": kind, "trackindex": index})
            # Clips that are linked to the same first one move together.
            for other_kind, other, _ in tracks if track is tracks[0][2] else tracks[:1]:
                link = {"mediatype": other_kind, "trackindex": other, "clipindex": number}
                add(item, "link", {"linkclipref": f"{other_kind}-{other}-{number}"} | link)
        offset = end


def _describe(file: Element, sequence: Sequence) -> None:
    media, clock = sequence.media, sequence.clock
    fields = {"name": media.name, "pathurl": media.url.replace("file:///", "file://localhost/", 1)}
    times = {"rate": rate_of(clock), "duration": media.length, "timecode": timecode_of(clock)}
    for name, content in (fields | times).items():
        add(file, name, content)
    streams = add(file, "media", {})
    if media.frame:
        picture = _picture(sequence, media.frame, upright=False)
        add(streams, "video", {"samplecharacteristics": picture})
    for track in media.tracks:
        add(streams, "audio", _sound(track.rate) | {"channelcount": track.channels})


def _picture(sequence: Sequence, frame: Frame, *, upright: bool) -> dict[str, object]:
    turned = upright and frame.is_on_its_side
    known = [(*pair, "FALSE") for pair in _PIXEL_ASPECTS.items()]
    known += [(*pair, "TRUE") for pair in _WIDE_ASPECTS.items()]
    aspect, _, is_wide = min(known, key=lambda entry: abs(entry[1] - frame.pixel_aspect))
    return {
        "rate": rate_of(sequence.clock),
        "width": frame.height if turned else frame.width,
        "height": frame.width if turned else frame.height,
        "anamorphic": is_wide,
        "pixelaspectratio": aspect,
    }


def _sound(rate: int) -> dict[str, object]:
    return {"samplecharacteristics": {"depth": 16, "samplerate": rate}}
