"""Turns speech into text with Whisper, and says when the text is in doubt."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError
from edge_vla_tools.speech.audio import MAX_DURATION_S, RATE_HZ, Samples, too_long
from edge_vla_tools.speech.installation import LANGUAGES, fetch_weights
from edge_vla_tools.speech.voice_activity import VoiceDetector

MIN_CONFIDENCE = 0.5
"""A transcript is in doubt if Whisper gives any part of a word a lower probability than this."""

_MAX_GAIN = 100.0
_LONG_PAUSE_S = 0.7
_MAX_STRETCHES = 4
_SHORT_SPEECH_S = 1.0  # Too little to tell the language by.
_WORDS_PER_S = (0.6, 8.0)  # Outside this range, Whisper has skipped or invented words.
_MAX_TOKENS_PER_S = 12
_EDGE_S, _LOUD_EDGE = 0.01, 0.25  # A recording is cut if its edge has this share of its top level.
_ALTERNATIVES = 8
_NUMBERS = "zero one two three four five six seven eight nine ten"
_SPELLINGS = {word: str(number) for number, word in enumerate(_NUMBERS.split())} | {
    "centimeters": "cm",
    "millimeters": "mm",
    "grey": "gray",
}
# A lost "don't" reverses an order, so even this small a probability of one is a doubt.
_MAX_MISSED_NEGATION = 0.03
_NEGATIONS = {  # The first tokens of the words.
    "en": "don not no never",
    "es": "no nunca",
    "de": "nicht nie kein keine keinen",
    "fr": "ne pas jamais",
}
# Whisper continues this text, so it spells the bench's words as we do: "bin", not "been".
# The text is no instruction, so that nothing would move if Whisper repeated it.
_VOCABULARY = {
    "en": "Robot arm words: cube, cylinder, ball, bin, bin C, kit D, tray, washer, M4 box, row.",
    "es": "Palabras del robot: cubo, cilindro, pelota, caja, bandeja, tarjeta, mesa.",
    "de": "Wörter des Roboters: Würfel, Zylinder, Ball, Kiste, Behälter, Karte, Tisch.",
    "fr": "Mots du robot : cube, cylindre, balle, bac, boîte, carte, table.",
}


@dataclass(frozen=True)
class Transcript:
    """What was heard.

    Attributes:
        confidence: The probability of the least certain part of a word.
        doubt: Why the user must confirm the text before anything moves, or "".
    """

    text: str
    language: str
    confidence: float
    doubt: str = ""


class Transcriber:
    """Loads Whisper on first use. With no ``language``, it detects one of `LANGUAGES`."""

    def __init__(self, model: str, language: str | None = None) -> None:
        self._model_name, self._language = model, language
        self._last_language = LANGUAGES[0]
        self._detector = VoiceDetector()

    def load(self) -> None:
        """Download and load the model now, instead of during the first transcription."""
        _ = self._whisper

    def transcribe(self, samples: Samples) -> Transcript:
        """Raise `InputError` if the audio is too long, or holds no speech."""
        if len(samples) > MAX_DURATION_S * RATE_HZ:
            raise too_long()
        samples = samples - samples.mean()
        samples = samples / np.float32(max(np.abs(samples).max(), 1 / _MAX_GAIN))
        if not (stretches := self._detector.stretches(samples, _LONG_PAUSE_S)):
            raise _no_speech()
        speech_s = sum(end - start for start, end in stretches) / RATE_HZ
        heard = self._decode(samples, speech_s, self._language)
        # Whisper writes sounds as "[Music]" or "(coughs)".
        if not _words(re.sub(r"\[.*?\]|\(.*?\)|\*.*?\*", "", heard.text)):
            raise _no_speech()
        if 1 < len(stretches) <= _MAX_STRETCHES:
            heard = self._with_skipped_words(heard, samples, stretches)
        self._last_language = heard.language
        doubts = {
            "the recording starts or ends in the middle of a word": _is_cut(samples, stretches),
            "it has many long pauses": len(stretches) > _MAX_STRETCHES,
            "the words do not fit the length of the speech": not (
                _WORDS_PER_S[0] <= len(_words(heard.text)) / speech_s <= _WORDS_PER_S[1]
            ),
            "some words were unclear": heard.confidence < MIN_CONFIDENCE,
        }
        return replace(heard, doubt=heard.doubt or next(filter(doubts.get, doubts), ""))

    def _with_skipped_words(
        self, heard: Transcript, samples: Samples, stretches: list[tuple[int, int]]
    ) -> Transcript:
        """Hear each stretch by itself, since Whisper can skip a "don't" that a pause sets apart."""
        cuts = [(before[1] + after[0]) // 2 for before, after in pairwise(stretches)]
        parts = [
            self._decode(part, (end - start) / RATE_HZ, heard.language)
            for part, (start, end) in zip(np.split(samples, cuts), stretches, strict=True)
        ]
        text = " ".join(part.text for part in parts)
        if len(_words(text)) <= len(_words(heard.text)):
            return heard
        return replace(heard, text=text, doubt="a pause sets some words apart")

    @cached_property
    def _whisper(self) -> tuple[Any, Any]:
        folder = fetch_weights(self._model_name)
        from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            processor = WhisperProcessor.from_pretrained(folder)
            model = WhisperForConditionalGeneration.from_pretrained(
                folder, dtype=torch.float32, use_safetensors=True
            )
            if not model.generation_config.is_multilingual:
                raise ValueError("it knows only English")
        except Exception as error:  # Each kind of damage raises another library's error.
            raise EdgeVlaError(
                ErrorCode.MODEL_UNAVAILABLE,
                f"Cannot load {folder} as a multilingual Whisper in the format of transformers: "
                f"{str(error).partition('. ')[0]:.200}",
            ) from error
        return processor, model

    def _decode(self, samples: Samples, speech_s: float, language: str | None) -> Transcript:
        processor, model = self._whisper
        features = processor(samples, sampling_rate=RATE_HZ, return_tensors="pt").input_features
        limit = 10 + min(round(_MAX_TOKENS_PER_S * speech_s), 300)
        with torch.inference_mode():
            encoded = model.get_encoder()(features)
            language = language or self._detect_language(encoded, speech_s)
            output = model.generate(
                encoder_outputs=encoded,
                language=language,
                task="transcribe",
                prompt_ids=processor.get_prompt_ids(_VOCABULARY[language], return_tensors="pt"),
                max_new_tokens=limit,
                return_dict_in_generate=True,
                output_scores=True,
            )
        tokens = output.sequences[0, -len(output.scores) :].tolist()
        text = processor.decode(tokens, skip_special_tokens=True).strip()
        chosen, steps = list(map(self._letters, tokens)), map(self._alternatives, output.scores)
        confidence, doubt = 1.0, ""
        for letters, shares in zip(chosen, steps, strict=True):
            confidence = min(confidence, shares[letters])
            negation = sum(shares[each] for each in _NEGATIONS[language].split())
            if negation > _MAX_MISSED_NEGATION and not {*chosen} & {*_NEGATIONS[language].split()}:
                doubt = 'I may have missed a "not"'
        if tokens[-1] != processor.tokenizer.eos_token_id:
            doubt = "the text breaks off"
        return Transcript(text, language, confidence, doubt)

    def _detect_language(self, encoded: Any, speech_s: float) -> str:
        if speech_s < _SHORT_SPEECH_S:
            return self._last_language
        model = self._whisper[1]
        config = model.generation_config
        start = torch.tensor([[config.decoder_start_token_id]])
        logits = model(encoder_outputs=encoded, decoder_input_ids=start).logits[0, -1]
        return max(LANGUAGES, key=lambda each: float(logits[config.lang_to_id[f"<|{each}|>"]]))

    def _alternatives(self, scores: Any) -> dict[str, float]:
        """The probabilities of one step's likeliest tokens, by `_letters`."""
        best = scores[0].softmax(-1).topk(_ALTERNATIVES)
        shares: dict[str, float] = defaultdict(float)
        for token, share in zip(best.indices.tolist(), best.values.tolist(), strict=True):
            shares[self._letters(token)] += share
        return shares

    def _letters(self, token: int) -> str:
        """A token's text without the differences that do not change an instruction."""
        letters = "".join(_words(self._whisper[0].decode([token], skip_special_tokens=True)))
        return _SPELLINGS.get(letters, letters)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _is_cut(samples: Samples, stretches: list[tuple[int, int]]) -> bool:
    """Whether speech is under way at the first or the last sample, so that words may be missing."""
    size = round(_EDGE_S * RATE_HZ)
    levels = samples[: len(samples) // size * size].reshape(-1, size).std(axis=1)
    is_loud = levels > _LOUD_EDGE * levels.max()
    starts_in_speech = stretches[0][0] <= 10 * size and is_loud[0]
    return bool(starts_in_speech or (stretches[-1][1] >= len(samples) - size and is_loud[-1]))


def _no_speech() -> InputError:
    return InputError("I heard no speech. Check the microphone and its level.")
