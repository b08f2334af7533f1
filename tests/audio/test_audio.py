import hashlib
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from antiphon.audio import g711
from antiphon.audio.clips import apology
from antiphon.audio.files import read_audio
from antiphon.audio.resampling import Resampler, resample, to_pcm, to_samples
from antiphon.errors import AntiphonError
from tests.audio.signals import level_db, pitch_hz, tone

RATES = [(8_000, 16_000), (24_000, 8_000), (22_050, 24_000), (48_000, 16_000), (44_101, 16_000)]


@pytest.mark.parametrize(("from_rate", "to_rate"), RATES)
def test_a_stream_keeps_its_pitch_level_and_length_however_it_is_cut(from_rate, to_rate):
    pcm, resampler = tone(1_000, 1, from_rate), Resampler(from_rate, to_rate)
    cuts = [0, *sorted(2 * np.random.default_rng(1).integers(0, from_rate, 200)), len(pcm)]
    out = b"".join(resampler.push(pcm[cuts[i] : cuts[i + 1]]) for i in range(len(cuts) - 1)) + resampler.flush()

    assert len(out) // 2 == pytest.approx(to_rate, abs=1)
    error = to_samples(out)[200 : to_rate - 200] - to_samples(tone(1_000, 1, to_rate))[200:-200]
    assert level_db(to_pcm(error)) < level_db(pcm) - 40  # within 1%


@pytest.mark.parametrize(("from_rate", "to_rate"), RATES)
def test_a_stream_holds_back_under_two_milliseconds(from_rate, to_rate):
    resampler, samples_out, frame = Resampler(from_rate, to_rate), 0, from_rate // 50
    for count in range(1, 50):
        samples_out += len(resampler.push(bytes(2 * frame))) // 2
        assert count * frame / from_rate - samples_out / to_rate < 0.002


def test_what_a_phone_line_cannot_carry_does_not_fold_back_into_it():
    hiss = tone(6_000, 1, 24_000)
    assert level_db(Resampler(24_000, 8_000).push(hiss)[200:]) < level_db(hiss) - 50


def test_equal_rates_cost_nothing_and_silence_stays_silent():
    pcm = tone(440, 0.1, 16_000)
    assert Resampler(16_000, 16_000).push(pcm) is pcm
    assert not any(resample(bytes(1_600), 8_000, 16_000))


def test_a_flushed_resampler_starts_afresh():
    pcm, resampler = tone(440, 0.1, 22_050), Resampler(22_050, 8_000)
    assert resampler.push(pcm) + resampler.flush() == resampler.push(pcm) + resampler.flush()


def test_g711_agrees_with_the_reference_on_every_value():
    """The digests are of the output of Python 3.11's `audioop`."""
    samples, codes = np.arange(-32_768, 32_768).astype(np.int16).tobytes(), bytes(range(256))
    outputs = [g711.ulaw_encode(samples), g711.alaw_encode(samples), g711.ulaw_decode(codes), g711.alaw_decode(codes)]
    assert [hashlib.sha256(output).hexdigest()[:16] for output in outputs] == [
        "81d633c9e6972a18",
        "38488f6fd710f468",
        "3dab54339e520bb2",
        "e04788d110e58ff8",
    ]


@pytest.mark.parametrize(
    ("kind", "subtype", "rate", "channels"),
    [
        ("WAV", "PCM_24", 44_100, 2),
        ("WAV", "FLOAT", 96_000, 6),
        ("WAV", "ULAW", 8_000, 1),
        ("FLAC", "PCM_16", 11_025, 1),
        ("MP3", "MPEG_LAYER_III", 44_100, 2),
        ("OGG", "VORBIS", 22_050, 2),
        ("OGG", "OPUS", 48_000, 1),
    ],
)
def test_any_recording_is_read_whatever_its_name_says(tmp_path, kind, subtype, rate, channels):
    pcm, path = tone(440, 1, rate), tmp_path / "Запись 1.RAW"
    soundfile.write(path, np.tile(to_samples(pcm)[:, None] / 32_768, channels), rate, subtype, format=kind)

    assert_is_the_tone(path)


def assert_is_the_tone(path):
    read = read_audio(path, 16_000)
    assert len(read) / 32_000 == pytest.approx(1, abs=0.06)
    assert pitch_hz(read, 16_000) == pytest.approx(440, abs=2)
    assert level_db(read) == pytest.approx(level_db(tone(440, 1, 16_000)), abs=1)


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        ("ipod", "aac", {}),  # a phone's voice memo
        ("webm", "libopus", {"live": "1"}),  # Chrome and Firefox
        ("mp4", "aac", {"movflags": "frag_keyframe+empty_moov"}),  # Safari
    ],
)
def test_what_phones_and_browsers_record_is_read(tmp_path, container, codec, options):
    frame = av.AudioFrame.from_ndarray(np.frombuffer(tone(440, 1, 48_000), np.int16)[None], layout="mono")
    frame.rate = 48_000
    with av.open(tmp_path / "memo.wav", "w", format=container, options=options) as file:
        stream = file.add_stream(codec, 48_000, layout="mono")
        file.mux([*stream.encode(frame), *stream.encode(None)])
    assert_is_the_tone(tmp_path / "memo.wav")


@pytest.mark.parametrize("gains", [(0, 1), (1, -1), (0, 0, 1, 0, 0, 0)])
def test_a_dead_or_inverted_channel_does_not_weaken_the_speech(tmp_path, gains):
    soundfile.write(tmp_path / "in.wav", np.outer(to_samples(tone(440, 1, 16_000)) / 32_768, gains), 16_000)
    assert_is_the_tone(tmp_path / "in.wav")


@pytest.mark.parametrize("size", [0, 0x7FFF_F000, 0xFFFF_FFFF])
def test_a_streamed_wav_with_no_length_is_read_without_complaint(tmp_path, caplog, size):
    path, unknown = tmp_path / "in.wav", size.to_bytes(4, "little")
    soundfile.write(path, np.frombuffer(tone(440, 1, 16_000), np.int16), 16_000)
    whole = path.read_bytes()
    path.write_bytes(whole[:4] + unknown + whole[8:40] + unknown + whole[44:])
    assert_is_the_tone(path)
    assert not caplog.records


@pytest.mark.parametrize("name", ["in.wav", "in.flac", "in.mp3"])
def test_a_recording_that_is_cut_short_is_used_with_a_warning(tmp_path, caplog, name):
    path = tmp_path / name
    soundfile.write(path, np.frombuffer(tone(440, 4, 16_000), np.int16), 16_000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 1 < len(read_audio(path, 16_000)) / 32_000 < 2.5
    assert f"{name} is cut short" in caplog.text


def test_without_ffmpeg_a_wav_is_read_and_another_format_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    soundfile.write(tmp_path / "in.wav", np.frombuffer(tone(440, 1, 16_000), np.int16), 16_000)
    assert_is_the_tone(tmp_path / "in.wav")
    (tmp_path / "memo.m4a").write_bytes(b"\0\0\0\x1cftypM4A " + bytes(100))
    with pytest.raises(AntiphonError, match='needs the "media" extra'):
        read_audio(tmp_path / "memo.m4a", 16_000)


def test_joined_mp3s_are_read_to_the_end(tmp_path):
    path = tmp_path / "in.mp3"
    soundfile.write(path, np.frombuffer(tone(440, 2, 16_000), np.int16), 16_000)
    path.write_bytes(path.read_bytes() * 2)
    assert len(read_audio(path, 16_000)) / 32_000 == pytest.approx(4, abs=0.3)


def test_a_wav_in_an_unknown_codec_is_refused(tmp_path):
    path = tmp_path / "in.wav"
    soundfile.write(path, np.zeros(800), 8_000)
    whole = path.read_bytes()
    path.write_bytes(whole[:20] + b"\x77\x77" + whole[22:])
    with pytest.raises(AntiphonError, match="not a readable recording"):
        read_audio(path, 16_000)


def test_a_playlist_does_not_bring_in_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("private.wav", np.zeros(800), 8_000)
    Path("in.wav").write_text("ffconcat version 1.0\nfile private.wav\n")
    with pytest.raises(AntiphonError, match="not a readable recording"):
        read_audio("in.wav", 16_000)


def test_a_recording_past_the_limit_is_refused(tmp_path):
    soundfile.write(tmp_path / "in.wav", np.zeros(4 * 3600 * 10 + 1), 10)
    with pytest.raises(AntiphonError, match="over 4 hours"):
        read_audio(tmp_path / "in.wav", 16_000)


@pytest.mark.parametrize("content", [None, b"", b"not audio at all" * 20])
def test_a_missing_empty_or_broken_recording_is_named(tmp_path, content):
    path = tmp_path / "question.wav"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(AntiphonError, match=r"question\.wav"):
        read_audio(path, 16_000)


def test_a_recording_with_only_a_header_is_refused(tmp_path):
    soundfile.write(tmp_path / "empty.wav", np.zeros(0), 16_000)
    with pytest.raises(AntiphonError, match="holds no audio"):
        read_audio(tmp_path / "empty.wav", 16_000)


def test_the_apology_is_audible_at_any_rate():
    for rate in (8_000, 48_000):
        _, pcm = apology(rate)
        assert 2 < len(pcm) / 2 / rate < 4
        assert level_db(pcm) > -30
