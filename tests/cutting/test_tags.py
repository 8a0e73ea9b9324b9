"""What a cut takes over from its source besides the sound."""

import io
import struct
from fractions import Fraction

import av
import pytest
from av.stream import Disposition
from tinytag import TinyTag

from earmark.audio.broadcast import Broadcast
from earmark.audio.chunks import Chunks
from support.cuts import noise, read, segments, written


def add_tags(container):
    container.metadata.update({"title": "Ça va 犬", "artist": "Band", "REPLAYGAIN_TRACK_GAIN": "3"})
    thirds = [("Jingle", 0, 100), ("Intro", 100, 1000), ("Talk", 1000, 2000)]
    container.set_chapters(
        [
            {
                "id": n,
                "start": a,
                "end": b,
                "time_base": Fraction(1, 1000),
                "metadata": {"title": x},
            }
            for n, (x, a, b) in enumerate(thirds, 1)
        ]
    )
    if container.format.name in ("mp3", "flac", "mp4"):
        cover = container.add_stream("png", width=8, height=8, pix_fmt="rgb24")
        cover.disposition = Disposition.attached_pic
        return cover.encode(av.VideoFrame(8, 8, "rgb24")) + cover.encode(None)
    return None


@pytest.mark.parametrize(
    ("muxer", "codec", "format", "covers", "chapters"),
    [
        ("mp3", "libmp3lame", None, 1, True),
        ("mp3", "libmp3lame", "opus", 1, True),
        ("mp3", "libmp3lame", "flac", 1, True),
        ("mp4", "aac", None, 1, True),
        ("flac", "flac", None, 1, False),
        ("ogg", "libopus", None, 0, True),
        ("wav", "pcm_s16le", None, 0, False),
    ],
)
def test_tags_cover_and_chapters_come_along(cut_of, muxer, codec, format, covers, chapters):
    content = written(noise(2, 48_000), muxer, codec, 48_000, prepare=add_tags)
    with av.open(str(*cut_of(content, format=format).paths)) as container:
        tags = container.metadata | container.streams.audio[0].metadata
        tags = {key.lower(): value for key, value in tags.items()}
        assert (tags["title"], tags["artist"]) == ("Ça va 犬", "Band")
        assert "replaygain_track_gain" not in tags
        assert [stream.width for stream in container.streams.video] == [8] * covers
        assert [
            (c["metadata"]["title"], float(c["start"] * c["time_base"]))
            for c in container.chapters()
        ] == [("Intro", 0), ("Talk", 0.627)] * chapters


@pytest.mark.parametrize(("muxer", "codec"), [("flac", "flac"), ("mp3", "libmp3lame")])
def test_songs_get_track_numbers_of_their_own(cut_of, muxer, codec):
    content = written(noise(3), muxer, codec, prepare=lambda c: c.metadata.update(TRACK="9"))
    result = cut_of(content, keep=(), split_at="x", segments=segments(("x", 1.2, 1.5)))
    for number, path in enumerate(result.paths, 1):
        with av.open(str(path)) as container:
            tags = [value for key, value in container.metadata.items() if key.lower() == "track"]
            assert tags == [f"{number}/2"]


def id3_frame(name, content):
    return name + len(content).to_bytes(4) + bytes(2) + content


NOTES = [
    id3_frame(b"COMM", b"\1fra" + "\0".encode("utf-16") + "Ça va".encode("utf-16")),
    id3_frame(b"COMM", b"\0engRights\0Cleared"),
    id3_frame(b"USLT", b"\0deu\0Some\nwords"),
    id3_frame(b"WOAR", b"https://example.org/"),
]


def with_two_artists():
    """As taggers write version 2.3."""
    frames = [
        id3_frame(b"TPE1", b"\0First Host\0Second Host"),
        id3_frame(b"TPE2", b"\0First Host"),
        id3_frame(b"TCON", b"\0Talk\0News\0Comedy"),
        id3_frame(b"TIT2", b"\0One; not two"),
        id3_frame(b"COMM", b"\0engiTunNORM\0 00000A"),
        *NOTES,
    ]
    size = divmod(sum(map(len, frames)), 128)
    bare = io.BytesIO()
    with av.open(io.BytesIO(written(noise(2, 48_000), "mp3", "libmp3lame", 48_000))) as container:
        bare.writelines(map(bytes, container.demux()))
    return b"ID3\3\0\0\0\0" + bytes(size) + b"".join(frames) + bare.getvalue()


@pytest.mark.parametrize("format", ["mp3", "aiff", "wav", "flac", "ogg", "opus", "m4a"])
def test_several_values_comments_and_lyrics_go_into_each_format_and_out_again(cut_of, format):
    (there,) = cut_of(with_two_artists(), format=format).paths
    (back,) = cut_of(there.read_bytes(), "again.bin", spans=[(0, 1)], format="mp3").paths
    for path in (there, back):
        tags = TinyTag.get(path).as_dict()
        # WAV also has them as one text, for programs that read no ID3.
        assert [x for x in tags["artist"] if ";" not in x] == ["First Host", "Second Host"]
        assert [x for x in tags["genre"] if ";" not in x] == ["Talk", "News", "Comedy"]
        assert (tags["albumartist"], tags["title"]) == (["First Host"], ["One; not two"])
        assert (tags["comment"], tags["lyrics"]) == (["Ça va"], ["Some\nwords"])
        assert read(path)[0].shape[1] >= 48_000
    assert all(name in back.read_bytes() for name in (b"COMM", b"USLT"))


def test_notes_keep_their_language_and_description_and_none_becomes_private(cut_of):
    content = cut_of(with_two_artists()).paths[0].read_bytes()
    assert all(frame in content for frame in NOTES)
    assert not any(name in content for name in (b"TXXX", b"iTunNORM"))


def test_comments_that_span_ogg_pages_keep_valid_checksums(cut_of):
    comment = "word " * 30_000 + "end"
    content = written(
        noise(2), "flac", "flac", prepare=lambda c: c.metadata.update(COMMENT=comment)
    )
    with av.open(str(*cut_of(content, format="opus").paths)) as container:
        assert container.streams.audio[0].metadata["COMMENT"] == comment


TEN_O_CLOCK = 10 * 3600 * 48_000
IXML = """<BWFXML><PROJECT>R&D</PROJECT><SPEED><FILE_SAMPLE_RATE>{rate}</FILE_SAMPLE_RATE>
<TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_HI>0</TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_HI>
<TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_LO>{reference}</TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_LO>
</SPEED>{more}</BWFXML>"""
TRACK_LIST = "<TRACK_LIST><TRACK_COUNT>2</TRACK_COUNT></TRACK_LIST>"


def bext(reference, loudness):
    head = b"Scene 4".ljust(256, b"\0") + b"Recorder".ljust(64, b"\0") + b"2020-01-0210:00:00"
    fixed = head + struct.pack("<QH64s5h", reference, 2, b"id", *[loudness] * 5)
    return fixed.ljust(602, b"\0") + b"A=PCM,F=48000\r\n"


def broadcast_wav():
    plain = written(noise(2, 48_000), "wav", "pcm_s24le", 48_000)
    ixml = IXML.format(
        rate=48_000, reference=TEN_O_CLOCK, more=TRACK_LIST + "<LOUDNESS></LOUDNESS>"
    )
    chunks = [(b"bext", bext(TEN_O_CLOCK, -2300)), (b"iXML", ixml.encode())]
    added = b"".join(x + struct.pack("<I", len(y)) + y + bytes(len(y) % 2) for x, y in chunks)
    return b"RIFF" + struct.pack("<I", len(plain + added) - 8) + b"WAVE" + added + plain[12:]


@pytest.mark.parametrize(
    ("options", "rate", "more"),
    [({}, 48_000, TRACK_LIST), ({"sample_rate": 16_000, "mono": True}, 16_000, "")],
)
def test_a_broadcast_wav_keeps_its_chunks_with_the_time_moved(cut_of, options, rate, more):
    result = cut_of(broadcast_wav(), spans=[(0.25, 0.5), (1.5, 2)], clips=True, **options)
    for path, start_s, length_s in zip(result.paths, (0.25, 1.5), (0.25, 0.5), strict=True):
        reference, file = round((36_000 + start_s) * rate), io.BytesIO(path.read_bytes())
        found = Broadcast.of(file)
        assert found.bext.rstrip(b"\0") == bext(reference, 0x7FFF)
        assert found.ixml.decode() == IXML.format(rate=rate, reference=reference, more=more)
        assert b"bext" in [chunk.name for chunk in Chunks(file).found[:3]]
        assert int.from_bytes(file.getvalue()[4:8], "little") == len(file.getvalue()) - 8
        assert read(path)[0].shape[1] == length_s * rate


def test_a_flac_from_a_broadcast_wav_keeps_its_time_as_a_tag(cut_of):
    with av.open(str(*cut_of(broadcast_wav(), spans=[(1, 2)], format="flac").paths)) as container:
        assert container.metadata["time_reference"] == str(TEN_O_CLOCK + 48_000)
