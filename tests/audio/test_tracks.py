import io

import numpy as np
import pytest
from av.stream import Disposition

import earmark
from earmark.audio.file_source import FileSource
from earmark.cutting.sound import open_sound
from earmark.errors import InvalidOptionError
from earmark.options import Options
from support.media import RATE, decode, encode, pitch_hz, programme, tone
from support.serving import segments_of

NONE, DEFAULT, DESCRIPTION = Disposition(0), Disposition.default, Disposition.visual_impaired


def dropped(_):
    return None


@pytest.mark.parametrize(
    ("format", "codec", "traits"),
    [
        ("matroska", "flac", {"flags": [NONE, DEFAULT]}),
        ("mp4", "aac", {"flags": [NONE, DEFAULT]}),
        ("matroska", "flac", {"flags": [DESCRIPTION | DEFAULT, NONE]}),
        ("matroska", "flac", {"flags": [Disposition.comment, NONE]}),
        ("matroska", "aac", {"flags": [DEFAULT, NONE], "retime": [dropped, None]}),
        ("mpegts", "mp2", {"retime": [dropped, None]}),
    ],
)
def test_analyses_and_cuts_take_the_track_that_a_player_would(format, codec, traits):
    stereo = np.tile(tone(2, 500), (2, 1))
    content = encode(tone(2, 300), stereo, format=format, codec=codec, **traits)
    assert pitch_hz(decode(content)[0]) == pytest.approx(500, abs=2)
    with open_sound(io.BytesIO(content), None) as sound:
        assert sound.layout.nb_channels == 2


def test_the_warning_names_the_other_tracks_and_the_remedy():
    content = encode(tone(1), tone(1), format="matroska", codec="flac", flags=[DESCRIPTION, NONE])
    (notice,) = decode(content)[2].notices()
    assert "Only audio track 1 was analysed" in notice.detail
    assert all(words in notice.detail for words in ("0 (audio description)", "--track all"))


@pytest.mark.parametrize(("track", "heard"), [(None, [1]), (0, [0]), ("all", [0, 1])])
def test_a_result_lists_several_tracks_and_tells_which_were_analysed(track, heard):
    content = encode(tone(1), tone(1), format="matroska", codec="flac", flags=[DESCRIPTION, NONE])
    tracks = decode(content, track=track)[2].info("").tracks
    assert [(t.number, t.audio_description) for t in tracks] == [(0, True), (1, False)]
    assert [t.number for t in tracks if t.analysed] == heard


@pytest.mark.parametrize("start", [0, 15])
def test_all_tracks_are_mixed_on_one_clock_whatever_their_rates_starts_and_lengths(start):
    tracks = tone(18, 300, 8000), tone(19, 500, 22_050), tone(3, 700), tone(1)
    content = encode(
        *tracks,
        format="matroska",
        codec="flac",
        rate=[8000, 22_050, RATE, RATE],
        retime=[None, lambda t: t + 2, None, dropped],
    )
    expected = np.zeros(21 * RATE)
    for begin_s, part in ((0, tone(18, 300)), (2, tone(19, 500)), (0, tone(3, 700))):
        expected[begin_s * RATE :][: len(part)] += part
    samples, warnings, _ = decode(content, track="all", start=start)
    assert len(samples) == pytest.approx((21 - start) * RATE, abs=16)
    assert set(warnings) <= {"timestamp_gap"}
    if start:  # Matroska rounds to a millisecond, which shifts the phase
        assert [samples[s * RATE :][:RATE].var() for s in (1, 4)] == pytest.approx(
            [0.25, 0.125], rel=0.01
        )
    else:
        assert np.abs(samples - expected).mean() < 1e-3


def test_tracks_of_opposite_polarity_do_not_cancel_in_the_mix():
    content = encode(tone(2), -tone(2), format="mov", codec="pcm_s16le")
    samples, warnings, _ = decode(content, track="all")
    np.testing.assert_allclose(samples, 2 * tone(2), atol=1e-3)
    assert warnings == ["inverted_channel"]


def test_all_of_one_track_is_that_track():
    content = encode(tone(1), format="flac", codec="flac")
    np.testing.assert_array_equal(decode(content, track="all")[0], decode(content)[0])


def test_the_tracks_of_a_pipe_are_not_mixed_in_silence():
    pipe = io.BytesIO(encode(tone(1), tone(1), format="matroska", codec="flac"))
    pipe.seekable = lambda: False
    with pytest.raises(InvalidOptionError, match="Give the file itself"):
        list(FileSource(pipe, Options(track="all")).blocks())


@pytest.mark.parametrize(("typed", "meant"), [("1", 1), (" ALL", "all"), (0, 0), (None, None)])
def test_a_track_is_a_number_or_all(typed, meant):
    assert Options.checked(track=typed).track == meant
    with pytest.raises(InvalidOptionError, match=r"^track='both' is not valid\. [^.]* or all\.$"):
        Options.checked(track="both")


@pytest.mark.slow
def test_python_and_http_hear_a_microphone_on_the_second_track(server, tmp_path):
    microphone = programme() * (np.arange(20 * RATE) < 9 * RATE)
    content = encode(programme() - microphone, microphone, format="matroska", codec="flac")
    (path := tmp_path / "screen.mkv").write_bytes(content)
    assert "speech" not in {segment.label for segment in earmark.detect(path, model="tcn").segments}

    found = earmark.detect(path, model="tcn", track="all")
    assert [segment.label for segment in found.segments] == ["speech", "music"]
    reply = server.detect(content, model="tcn", track="all").json()
    assert segments_of(reply) == segments_of(found.model_dump())
    cut = server.http.post("/v1/cut?keep=speech&track=all&format=wav", content=content)
    assert len(decode(cut.content)[0]) / RATE == pytest.approx(6, abs=0.5)
