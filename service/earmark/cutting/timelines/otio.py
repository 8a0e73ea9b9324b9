"""A sequence in OpenTimelineIO's JSON."""

import json
from typing import Any

from earmark.cutting.timelines.sequence import Sequence


def write_otio(sequence: Sequence) -> str:
    media, first = sequence.media, sequence.clock.first_frame

    def time(frames: int) -> dict[str, Any]:
        return _object("RationalTime.1", rate=sequence.frame_rate, value=float(frames))

    def stretch(start: int, end: int) -> dict[str, Any]:
        """Times in the media count from its start timecode."""
        return _object("TimeRange.1", start_time=time(first + start), duration=time(end - start))

    reference = _object(
        "ExternalReference.1",
        name=media.name,
        target_url=media.url,
        available_range=stretch(0, media.length),
    )

    def track(kind: str, number: int, **metadata: object) -> dict[str, Any]:
        clips = [
            _object(
                "Clip.1",
                name=clip.name,
                source_range=stretch(clip.start, clip.end),
                media_reference=reference,
                # DaVinci Resolve links the clips of a group, and takes each one's channels here.
                metadata={"Resolve_OTIO": {"Link Group ID": group, **metadata}},
            )
            for group, clip in enumerate(sequence.clips, 1)
        ]
        return _object("Track.1", name=f"{kind} {number}", kind=kind, children=clips)

    tracks = [track("Video", 1)] if media.frame else []
    for number, audio in enumerate(media.tracks):
        channels = [
            {"Source Channel ID": channel, "Source Track ID": number}
            for channel in range(audio.channels)
        ]
        tracks.append(track("Audio", number + 1, Channels=channels))
    timeline = _object(
        "Timeline.1",
        name=sequence.name,
        global_start_time=time(first),
        tracks=_object("Stack.1", name="tracks", children=tracks),
    )
    return json.dumps(timeline, ensure_ascii=False) + "\n"


def _object(schema: str, **fields: object) -> dict[str, Any]:
    return {"OTIO_SCHEMA": schema, **fields}
