"""Reads the text on an entity, with the OCR models that ship in the ``rapidocr`` wheel."""

import os
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import rapidocr

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.types.scene import Picture

_SIDE_PX = 192
_MIN_CONFIDENCE = 0.6
_SMALL_PRINT = 0.25  # Text lower than this fraction of the picture is read again, enlarged.
_ENLARGEMENT = 10 / 7
_INK_CONTRAST = 0.3  # Ink threshold, as a fraction of the greatest contrast with the paper.


@dataclass(frozen=True)
class Line:
    """A line of printed text, and its height as a fraction of the picture's height."""

    text: str
    height: float


class TextReader:
    """Runs RapidOCR. Model paths are given explicitly, so that it never tries to download them."""

    def __init__(self) -> None:
        # Disable ONNX Runtime's telemetry. The variable is read once, when RapidOCR imports it.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        parameters: dict[str, object] = {
            "Global.log_level": "critical",
            "Global.text_score": _MIN_CONFIDENCE,
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # Leave the cores to PyTorch.
            "Det.limit_side_len": _SIDE_PX,
            "Rec.rec_img_shape": [3, 48, 96],  # Channels, height, minimum width.
        }
        for part in ("Det", "Rec", "Cls"):
            found = sorted((Path(rapidocr.__file__).parent / "models").glob(f"*_{part.lower()}_*"))
            if not found:
                raise EdgeVlaError(
                    ErrorCode.MODEL_UNAVAILABLE,
                    "The rapidocr package holds no models. Install rapidocr 3.10 again.",
                )
            parameters[f"{part}.model_path"] = str(found[-1])
        self._engine = rapidocr.RapidOCR(params=parameters)
        cv2.setNumThreads(1)  # The pictures are too small to gain from threads.
        # Read a dummy image to load the models now, so that the first goal does not wait.
        page = np.full((_SIDE_PX, _SIDE_PX, 3), 255, np.uint8)
        page[50:150, 90:105] = 0
        self.read(page, is_card=True)

    def read(self, picture: Picture, *, is_card: bool) -> tuple[Line, ...]:
        """The lines of text in an RGB picture, from top to bottom."""
        bgr = np.ascontiguousarray(picture[..., ::-1])
        lines = self._detect_and_read(bgr)
        if any(line.height < _SMALL_PRINT for line in lines):
            # The detector misses short lines of small print, such as the M4 under SCREWS.
            larger = cv2.resize(bgr, None, None, _ENLARGEMENT, _ENLARGEMENT, cv2.INTER_CUBIC)
            lines = max(lines, self._detect_and_read(larger), key=len)
        if not is_card or sum(len(line.text) for line in lines) > 2:
            return lines
        # Retry short text without the line detector, which misses or rotates single characters.
        return self._read_ink(bgr) or lines

    def _detect_and_read(self, bgr: Picture) -> tuple[Line, ...]:
        result = self._engine(bgr, use_det=True, use_cls=False, use_rec=True)
        texts = getattr(result, "txts", None) or ()
        return tuple(
            Line(text, float(np.linalg.norm(box[3] - box[0])) / len(bgr))
            for text, box in zip(texts, result.boxes if texts else (), strict=True)
        )

    def _read_ink(self, bgr: Picture) -> tuple[Line, ...]:
        """Crop a card to its printed area, and read that as one line without text detection."""
        border = len(bgr) // 14
        inner = bgr[border:-border, border:-border].astype(np.float32)
        rim = np.concatenate([inner[0], inner[-1], inner[:, 0], inner[:, -1]])
        contrast = np.abs(inner - np.median(rim, axis=0)).max(axis=2)
        ink = contrast > max(_INK_CONTRAST * contrast.max(), 20.0)
        rows, columns = (np.flatnonzero(ink.sum(axis=axis) > 2) for axis in (1, 0))
        if not len(rows) or not len(columns):
            return ()
        height = int(rows[-1] - rows[0]) + 1
        crop = inner[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        margin = height // 5 + 1
        page = np.empty((height + 2 * margin, crop.shape[1] + 4 * margin, 3), np.uint8)
        page[:] = np.median(rim, axis=0)
        page[margin:-margin, 2 * margin : -2 * margin] = crop
        result = self._engine(page, use_det=False, use_cls=False, use_rec=True)
        if not result.txts or result.scores[0] < _MIN_CONFIDENCE or not result.txts[0].strip():
            return ()
        return (Line(result.txts[0].strip(), height / len(bgr)),)
