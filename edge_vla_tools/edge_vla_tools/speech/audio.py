"""Reads audio from a file or from the microphone, as mono samples at Whisper's rate."""

import contextlib
import os
import queue
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import av
import miniaudio
import numpy as np
from numpy.typing import NDArray

from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError

Samples: TypeAlias = NDArray[np.float32]
RATE_HZ = 16_000
MAX_DURATION_S = 30
"""Whisper hears no more than this at once."""

# Only containers that hold their own audio. A playlist would make FFmpeg open other files or URLs.
_CONTAINERS = "wav,w64,flac,mp3,ogg,mov,aac,matroska,aiff,caf,amr,asf"
_MICROPHONE_TIMEOUT_S = 5.0


def read_audio(path: Path) -> Samples:
    """Decode a whole file, or raise `InputError`."""
    parts: list[Samples] = []
    duration_s = 0.0
    try:
        with path.open("rb") as file, av.open(file, options={"format_whitelist": _CONTAINERS}) as f:
            if not f.streams.audio:
                raise InputError(f"{path} has no sound track.")
            resampler = av.AudioResampler(format="flt", layout="mono", rate=RATE_HZ)
            for frame in f.decode(audio=0):
                parts += [each.to_ndarray()[0] for each in resampler.resample(frame)]
                if (duration_s := duration_s + frame.samples / frame.sample_rate) > MAX_DURATION_S:
                    raise too_long()
            parts += [each.to_ndarray()[0] for each in resampler.resample(None)]
    except (av.FFmpegError, ValueError) as error:
        raise InputError(
            f"Cannot read {path} as audio: it is empty, damaged or of another kind. Give a WAV, "
            "FLAC, MP3, Ogg or M4A file."
        ) from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if not parts or not np.isfinite(samples := np.concatenate(parts)).all():
        raise InputError(f"{path} holds no usable sound.")
    return samples


def too_long() -> InputError:
    return InputError(
        f"That is longer than {MAX_DURATION_S} s, so none of it was used. Give one instruction "
        "at a time."
    )


@contextlib.contextmanager
def microphone() -> Iterator[Iterator[Samples]]:
    """Record from the system's default input, and yield its endless stream of blocks."""
    recorded: queue.SimpleQueue[Sequence[float]] = queue.SimpleQueue()

    def receive() -> Generator[None, Sequence[float], None]:
        while True:
            recorded.put((yield))

    def blocks() -> Iterator[Samples]:
        while not recorded.empty():  # What was said before the chat began is no request.
            recorded.get()
        with contextlib.suppress(queue.Empty):
            while True:
                yield np.array(recorded.get(timeout=_MICROPHONE_TIMEOUT_S), dtype=np.float32)
        raise EdgeVlaError(ErrorCode.NOT_READY, "The microphone stopped. Check its cable.")

    next(receiver := receive())
    with contextlib.ExitStack() as resources:
        try:
            with _standard_error_hidden():
                device = miniaudio.CaptureDevice(
                    miniaudio.SampleFormat.FLOAT32,
                    nchannels=1,
                    sample_rate=RATE_HZ,
                    buffersize_msec=64,
                    # Without a list, the library falls back to a device that records silence.
                    backends=[miniaudio.Backend.PULSEAUDIO, miniaudio.Backend.ALSA],
                )
            resources.enter_context(device).start(receiver)
        except miniaudio.MiniaudioError as error:
            raise InputError(
                "There is no microphone to listen to. Connect one and make it the system's default "
                "input, or give a recording to `edge-vla do --audio`."
            ) from error
        yield blocks()


@contextlib.contextmanager
def _standard_error_hidden() -> Iterator[None]:
    """Hide the dozens of lines that ALSA prints about devices that do not exist."""
    with os.fdopen(os.dup(2), "w") as saved, Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved.fileno(), 2)
