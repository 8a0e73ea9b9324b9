"""Timelines, as OpenTimelineIO reads them back."""

import json
from fractions import Fraction
from urllib.parse import unquote, urlparse

import opentimelineio as otio
import pytest

from support.cuts import noise, written
from support.videos import steady, video

NTSC = Fraction(30_000, 1001)
SPANS = [(0.31, 0.9), (1.5, 1.505), (2.2, 2.9)]
ADAPTERS = {"otio": "otio_json", "fcp7xml": "fcp_xml"}

every_format = pytest.mark.parametrize("format", ADAPTERS)


def read_back(result, format):
    (path,) = result.paths
    return otio.adapters.read_from_file(str(path), ADAPTERS[format])


def pieces_on(track):
    """As the time map spells them."""
    for clip in track.find_clips():
        here, there = clip.range_in_parent(), clip.source_range
        origin = clip.media_reference.available_range.start_time
        yield {
            "start": here.start_time.to_seconds(),
            "end": here.end_time_exclusive().to_seconds(),
            "source_start": (there.start_time - origin).to_seconds(),
            "source_end": (there.end_time_exclusive() - origin).to_seconds(),
        }


@every_format
def test_every_track_has_the_cuts_of_the_time_map_at_the_sources_timecode(cut_of, tmp_path, format):
    def stamped(container, _):
        container.metadata["timecode"] = "01:00:00;00"

    name = "Q&A <1> #2 犬.mov"
    content = video(steady(3, NTSC), "mov", rate=NTSC, tracks=2, prepare=stamped)
    result = cut_of(content, name, SPANS, format=format, track=0)
    timeline = read_back(result, format)
    assert [track.kind for track in timeline.tracks] == ["Video", "Audio", "Audio"]
    (file,) = json.loads(result.map_path.read_text())["files"]
    frames = [
        piece[key] * NTSC for piece in file["pieces"] for key in ("source_start", "source_end")
    ]
    assert frames == pytest.approx([9, 27, 45, 46, 66, 87], abs=0.001)
    for track in timeline.tracks:
        assert list(pieces_on(track)) == [pytest.approx(x, abs=1e-5) for x in file["pieces"]]
    for clip in timeline.find_clips():
        media = clip.media_reference
        assert unquote(urlparse(media.target_url).path) == (tmp_path / name).as_posix()
        assert media.available_range.start_time.rate == pytest.approx(float(NTSC))
        assert media.available_range.start_time.to_timecode() == "01:00:00;00"
        assert media.available_range.duration.value == 90


@every_format
def test_clips_of_a_sound_file_follow_each_other_on_one_timeline(cut_of, format):
    content = written(noise(3), "flac", "flac")
    result = cut_of(content, spans=[(0.4, 1), (2, 3)], format=format, clips=True, frame_rate=25)
    timeline = read_back(result, format)
    tracks = timeline.audio_tracks()
    assert not any(map(len, timeline.video_tracks()))
    assert len(tracks) == 1
    assert [clip.name for clip in tracks[0]] == ["speech", "speech"]
    assert [clip.source_range.duration.value for clip in tracks[0]] == [15, 25]
