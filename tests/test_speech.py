"""Audio files, voice detection and Whisper, on synthesised speech."""

import numpy as np
import pytest

pytest.importorskip("torch")
pytest.importorskip("py_nanotts")

from scipy.signal import correlate
from synthetic_speech import OTHERS, silence, spoken, words, write_audio

from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_tools.speech.audio import RATE_HZ, read_audio
from edge_vla_tools.speech.installation import DEFAULT_MODEL, fetch_weights
from edge_vla_tools.speech.transcriber import Transcriber
from edge_vla_tools.speech.voice_activity import VoiceDetector

ORDER = spoken("Put the green ball in the tray.")
TIME_S = np.arange(3 * RATE_HZ) / RATE_HZ


@pytest.fixture(scope="module")
def transcriber():
    return Transcriber(DEFAULT_MODEL)


@pytest.mark.parametrize(
    ("name", "codec", "rate_hz", "layout"),
    [
        ("a.wav", "pcm_s24le", 44100, "stereo"),
        ("a.wav", "pcm_f32le", 96000, "mono"),
        ("a.wav", "pcm_mulaw", 8000, "mono"),
        ("a.flac", "flac", 48000, "stereo"),
        ("a.mp3", "libmp3lame", 44100, "stereo"),
        ("a.ogg", "libopus", 48000, "mono"),
        ("a.m4a", "aac", 44100, "mono"),
    ],
)
def test_every_format_gives_the_whole_sound(tmp_path, name, codec, rate_hz, layout):
    samples = read_audio(write_audio(tmp_path / name, ORDER, codec, rate_hz, layout))
    assert len(ORDER) - 16 <= len(samples) < len(ORDER) + RATE_HZ / 10
    assert correlate(samples, ORDER).max() > 0.9 * np.linalg.norm(samples) * np.linalg.norm(ORDER)


def test_a_file_without_usable_audio_is_refused(tmp_path):
    wave = write_audio(tmp_path / "a.wav", ORDER).read_bytes()
    playlist = b"ffconcat version 1.0\nfile a.wav\n"
    for index, content in enumerate([b"", b"put the ball in the tray\n", wave[:78], playlist]):
        (path := tmp_path / f"{index}.wav").write_bytes(content)
        with pytest.raises(InputError, match=path.name):
            read_audio(path)
    not_finite = write_audio(tmp_path / "nan.wav", ORDER * np.nan, "pcm_f32le")
    for path in (tmp_path, tmp_path / "missing.wav", not_finite):
        with pytest.raises(InputError, match=path.name):
            read_audio(path)


def test_audio_past_the_limit_is_refused_whole(tmp_path, transcriber):
    samples = np.concatenate([ORDER, silence(30), spoken("No, don't.")])
    with pytest.raises(InputError, match="longer than 30 s"):
        read_audio(write_audio(tmp_path / "a.flac", samples, "flac"))
    (utterance,) = VoiceDetector().utterances([np.tile(ORDER[:-6000], 22), silence(2)])
    with pytest.raises(InputError, match="longer than 30 s"):
        transcriber.transcribe(utterance.samples)


@pytest.mark.parametrize(
    "samples",
    [0 * TIME_S, np.random.default_rng(0).normal(0, 0.1, TIME_S.size), np.sin(700 * TIME_S)],
    ids=["silence", "noise", "hum"],
)
def test_no_words_are_invented(transcriber, samples):
    with pytest.raises(InputError, match="no speech"):
        transcriber.transcribe(samples.astype(np.float32))


@pytest.mark.parametrize("voice", OTHERS)
def test_the_language_is_detected_and_the_negation_kept(transcriber, voice):
    heard = transcriber.transcribe(spoken(OTHERS[voice][1], voice) / 50)
    assert heard.language == voice[:2]
    assert {"no", "nicht", "pas"} & set(words(heard.text))


def test_a_word_that_a_pause_sets_apart_is_kept(transcriber):
    heard = transcriber.transcribe(np.concatenate([ORDER, silence(6), spoken("No, don't.") / 4]))
    assert words(heard.text)[-2:] == ["no", "don't"]


def test_a_stream_is_split_at_its_long_pauses_only():
    stream = np.concatenate([ORDER, ORDER, silence(4), spoken("Stop."), silence(2)])
    both, stop = VoiceDetector().utterances(np.array_split(stream, 97))
    assert len(both.samples) > 2 * len(ORDER)
    assert 4 < stop.pause_s < 5


def test_a_model_is_a_name_or_a_folder(tmp_path):
    folder = fetch_weights(DEFAULT_MODEL)
    assert fetch_weights(str(folder)) == folder
    with pytest.raises(InputError, match="whisper-small"):
        fetch_weights("whisper-huge")
    with pytest.raises(EdgeVlaError, match="Cannot load"):
        Transcriber(str(tmp_path)).load()
