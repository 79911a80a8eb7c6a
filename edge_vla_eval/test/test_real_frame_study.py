import json

import numpy as np
import pytest
import yaml
from PIL import Image

pytest.importorskip("torch")
pytest.importorskip("rapidocr")

from edge_vla_eval.studies.real_frames.study import main

RED, GREEN = [268, 222, 304, 258], [336, 222, 372, 258]


@pytest.fixture
def folder(tmp_path):
    """One frame of two cubes, from straight above."""
    rgb, depth_mm = np.full((480, 640, 3), (170, 150, 120), np.uint8), np.full((480, 640), 800)
    for (left, top, right, bottom), colour in ((RED, (200, 20, 20)), (GREEN, (20, 160, 30))):
        rgb[top:bottom, left:right], depth_mm[top:bottom, left:right] = colour, 755
    frame = tmp_path / "cubes"
    frame.mkdir()
    Image.fromarray(rgb).save(frame / "rgb.png")
    Image.fromarray(depth_mm.astype(np.uint16)).save(frame / "depth.png")
    matrix = {"rows": 3, "cols": 3, "data": [600.0, 0, 320, 0, 600, 240, 0, 0, 1]}
    camera = {"image_width": 640, "image_height": 480, "camera_matrix": matrix}
    (frame / "camera.yaml").write_text(yaml.safe_dump(camera))
    return tmp_path


@pytest.mark.slow
def test_each_verdict_is_counted_and_each_failure_explained(folder, capsys):
    move, absent = "put the red cube next to the green cube", "pick up the blue cube"
    cases = [
        {"kind": "true", "instruction": move, "object": RED, "target": GREEN},
        {"kind": "true", "instruction": absent},
        {"kind": "false", "instruction": move, "object": RED, "target": RED},
        {"kind": "false", "instruction": move},
        {"kind": "false", "instruction": absent, "object": RED},
    ]
    lines = (json.dumps({"frame": "cubes", **each}) for each in cases)
    (folder / "cases.jsonl").write_text("\n".join(lines))
    assert main([str(folder), "--jpeg", "--failures"]) == 0
    output = capsys.readouterr().out
    rows = {line.split()[0]: line.split()[1:] for line in output.splitlines()[-3:]}
    assert (rows["true"][-2:], rows["false"][-2:]) == (["0", "0"], ["1", "2"])
    assert output.count("wrong move: cubes: ") == 2
    assert "ruled out by its colour" in output


def test_a_folder_without_cases_is_refused(tmp_path, capsys):
    assert main([str(tmp_path)]) != 0
    assert "cases.jsonl" in capsys.readouterr().err
