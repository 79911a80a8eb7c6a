"""The text reader stays offline."""

import os
import subprocess
import sys

import pytest

pytest.importorskip("rapidocr")

READ = "from edge_vla_reasoning.backends.embedded.ocr import TextReader; TextReader()"


def test_reading_starts_no_telemetry(tmp_path):
    # A bare environment, since ONNX Runtime also keeps quiet where it sees a CI's variables.
    kept = {
        name: os.environ[name] for name in ("PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ
    }
    subprocess.run([sys.executable, "-c", READ], env={**kept, "HOME": str(tmp_path)}, check=True)
    # Its telemetry starts by storing a device id and a queue of events here.
    assert list(tmp_path.rglob("*")) == []
