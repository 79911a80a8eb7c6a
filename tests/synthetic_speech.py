"""Synthesised speech for the tests. Run this file to measure the speech models on it."""

import argparse
import re
import time

import av
import numpy as np
from py_nanotts import NanoTTS
from rapidfuzz.distance import Levenshtein

from edge_vla_tools.speech.audio import RATE_HZ
from edge_vla_tools.speech.transcriber import Transcriber

ENGLISH = (
    "Put three red cubes in the yellow bin.",
    "Don't move the green ball.",
    "Put the M8 box in kit B.",
    "Move the washer five centimeters to the right.",
    "How many cylinders are in the blue bin?",
    "Stack the blocks, but do not touch the cup.",
    "Pick up the bottle that is closest to you.",
    "No, the other one.",
    "Stop.",
    "Yes.",
)
OTHERS = {
    "es-ES": ("Pon el cubo rojo en la caja azul.", "No muevas la pelota verde."),
    "de-DE": ("Lege den roten Würfel in die blaue Kiste.", "Bewege den grünen Ball nicht."),
    "fr-FR": ("Mets le cube rouge dans la boîte bleue.", "Ne déplace pas la balle verte."),
}


def spoken(text, voice="en-US"):
    return np.frombuffer(NanoTTS().speak(text, voice), np.int16).astype(np.float32) / 2**15


def write_audio(path, samples, codec="pcm_s16le", rate_hz=RATE_HZ, layout="mono"):
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = RATE_HZ
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, rate=rate_hz, layout=layout)
        file.mux(stream.encode(frame) + stream.encode(None))
    return path


def silence(duration_s):
    return np.zeros(round(duration_s * RATE_HZ), np.float32)


def words(text):
    for digit, word in (("3", "three"), ("5", "five"), ("cm", "centimeters")):
        text = re.sub(rf"\b{digit}\b", word, text)
    return re.findall(r"[\w']+", text.lower())


def _noisy(samples):
    """Add white noise 10 dB below the speech."""
    noise = np.random.default_rng(0).normal(0, samples.std() / 10**0.5, len(samples) + RATE_HZ)
    return (np.pad(samples, RATE_HZ // 2) + noise).astype(np.float32)


def _measure(models):
    sets = {
        "English": [(text, spoken(text)) for text in ENGLISH],
        "English in noise": [(text, _noisy(spoken(text, "en-GB"))) for text in ENGLISH],
        "es, de, fr": [(text, spoken(text, key)) for key in OTHERS for text in OTHERS[key]],
    }
    for model in models:
        transcriber = Transcriber(model)
        transcriber.load()
        for name, clips in sets.items():
            errors, confirmed, unnoticed, started_s = 0, 0, 0, time.process_time()
            for text, samples in clips:
                heard = transcriber.transcribe(samples)
                distance = Levenshtein.distance(words(text), words(heard.text))
                errors, confirmed = errors + distance, confirmed + bool(heard.doubt)
                unnoticed += bool(distance and not heard.doubt)
                print(f"  {distance} {heard}")
            total = sum(len(words(text)) for text, _ in clips)
            print(
                f"{model}, {name}: {errors} errors in {total} words. Of {len(clips)} clips, "
                f"{confirmed} in doubt and {unnoticed} wrong without doubt. "
                f"{(time.process_time() - started_s) / len(clips):.1f} CPU s each."
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Measure speech models.")
    parser.add_argument("models", metavar="MODEL", nargs="+")
    _measure(parser.parse_args().models)
