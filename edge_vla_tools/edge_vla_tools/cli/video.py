"""Writes the demo's video: the side view, with the robot's camera view as an inset."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from edge_vla_common.errors import InputError
from edge_vla_common.types.scene import Picture
from edge_vla_perception.visualization.annotation import add_caption
from edge_vla_sim.recorder import VideoFrame

_WIDTH_PX = 640
_MP4_FRAMES_PER_SECOND = 20
_LONGEST_PAUSE_S = 1.0
_LAST_FRAME_S = 1.5
_INSET_FRACTION = 0.3  # The inset's width, as a fraction of the video's.
_INSET_MARGIN_PX = 8


def save_videos(
    stem: Path, frames: Sequence[VideoFrame], inset: Picture, caption: str
) -> list[Path]:
    """Write an MP4 and a GIF that play in simulated time, with long standstills shortened."""
    pictures = [add_caption(_with_inset(frame.picture, inset), caption) for frame in frames]
    durations_s = [
        min(after.time_s - before.time_s, _LONGEST_PAUSE_S)
        for before, after in itertools.pairwise(frames)
    ] + [_LAST_FRAME_S]
    mp4, gif = stem.with_suffix(".mp4"), stem.with_suffix(".gif")
    try:
        _write_gif(gif, pictures, durations_s)
    except OSError as error:
        raise InputError(f"Cannot write the video {gif}: {error.strerror}.") from error
    return [mp4, gif] if _write_mp4(mp4, pictures, durations_s) else [gif]


def _with_inset(picture: Picture, inset: Picture) -> Picture:
    scaled_inset = _scaled(inset, round(_WIDTH_PX * _INSET_FRACTION))
    bordered_inset = np.pad(scaled_inset, ((2, 2), (2, 2), (0, 0)), constant_values=255)
    canvas = _scaled(picture, _WIDTH_PX)
    corner = canvas[_INSET_MARGIN_PX:, _INSET_MARGIN_PX:]
    corner[: bordered_inset.shape[0], : bordered_inset.shape[1]] = bordered_inset
    return canvas


def _scaled(picture: Picture, width: int) -> Picture:
    height = round(picture.shape[0] * width / picture.shape[1])
    return np.asarray(cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def _write_gif(path: Path, pictures: Sequence[Picture], durations_s: Sequence[float]) -> None:
    # One palette and no dithering keep the file small: each frame stores only changed pixels.
    samples = np.concatenate(pictures[:: max(1, len(pictures) // 3)])
    palette = Image.fromarray(samples).quantize(255, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *rest = (
        Image.fromarray(picture).quantize(palette=palette, dither=Image.Dither.NONE)
        for picture in pictures
    )
    milliseconds = [max(20, round(1000 * seconds)) for seconds in durations_s]
    first.save(path, save_all=True, append_images=rest, duration=milliseconds, loop=0)


def _write_mp4(path: Path, pictures: Sequence[Picture], durations_s: Sequence[float]) -> bool:
    """Return whether the file was written. Not every build of OpenCV has an MP4 encoder."""
    height, width = pictures[0].shape[:2]
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    writer = cv2.VideoWriter(str(path), codec, _MP4_FRAMES_PER_SECOND, (width, height))
    if not writer.isOpened():
        return False
    ends_s = np.cumsum(durations_s)
    times_s = np.arange(0, ends_s[-1], 1 / _MP4_FRAMES_PER_SECOND)
    for index in np.searchsorted(ends_s[:-1], times_s, side="right"):
        writer.write(cv2.cvtColor(pictures[index], cv2.COLOR_RGB2BGR))
    writer.release()
    return True
