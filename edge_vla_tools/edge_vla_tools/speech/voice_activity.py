"""Finds the speech in audio with Silero VAD, since Whisper invents words for silence and noise."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from edge_vla_tools.speech.audio import MAX_DURATION_S, RATE_HZ, Samples

_FRAME = 512  # The samples that the model judges at once.
_FRAME_S = _FRAME / RATE_HZ
_STARTS_ABOVE, _ENDS_BELOW = 0.5, 0.35  # Probabilities of speech, as Silero recommends.
_MIN_SPEECH_S = 0.12
_LEAD_IN_S = 1.0  # Kept before an utterance, for a first word that was too soft to start it.
_CLOSING_SILENCE_S = 1.0


@dataclass(frozen=True, eq=False)
class Utterance:
    """Speech from a stream. ``pause_s`` is the silence since the utterance before it."""

    samples: Samples
    pause_s: float


class VoiceDetector:
    """Use each instance in one thread."""

    def __init__(self) -> None:
        threads = torch.get_num_threads()
        from silero_vad import load_silero_vad

        torch.set_num_threads(threads)  # The import sets it to 1, which would slow Whisper down.
        self._model: Any = load_silero_vad()

    def stretches(self, samples: Samples, min_pause_s: float) -> list[tuple[int, int]]:
        """The first and the last sample of each run of speech."""
        from silero_vad import get_speech_timestamps

        found = get_speech_timestamps(
            torch.from_numpy(samples),
            self._model,
            min_speech_duration_ms=round(1000 * _MIN_SPEECH_S),
            min_silence_duration_ms=round(1000 * min_pause_s),
        )
        return [(each["start"], each["end"]) for each in found]

    def utterances(self, blocks: Iterable[Samples]) -> Iterator[Utterance]:
        """Split a stream at its pauses. An overlong utterance ends just past the limit."""
        lead_in: deque[Samples] = deque(maxlen=round(_LEAD_IN_S / _FRAME_S))
        frames: list[Samples] = []
        silence_s, pause_s, speech_s = np.inf, np.inf, 0.0
        for frame in _frames(blocks):
            with torch.inference_mode():
                probability = float(self._model(torch.from_numpy(frame), RATE_HZ))
            if probability > (_ENDS_BELOW if frames else _STARTS_ABOVE):
                if not frames:
                    frames, pause_s, speech_s = [*lead_in], silence_s, 0.0
                    lead_in.clear()
                silence_s, speech_s = 0.0, speech_s + _FRAME_S
            else:
                silence_s += _FRAME_S
            if not frames and silence_s:
                lead_in.append(frame)
            elif len(frames) * _FRAME_S <= MAX_DURATION_S:
                frames.append(frame)
            if frames and silence_s >= _CLOSING_SILENCE_S:
                if speech_s >= _MIN_SPEECH_S:
                    yield Utterance(np.concatenate(frames), pause_s)
                frames = []


def _frames(blocks: Iterable[Samples]) -> Iterator[Samples]:
    rest = np.zeros(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        while len(rest) >= _FRAME:
            frame, rest = rest[:_FRAME], rest[_FRAME:]
            yield frame
