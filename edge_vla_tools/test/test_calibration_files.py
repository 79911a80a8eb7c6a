"""The files that calibration writes, and the input that it refuses before it connects."""

import re

import numpy as np
import pytest
from PIL import Image

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.parameter_files import validate_parameters
from edge_vla_common.errors import EdgeVlaError
from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_control.parameters import ControlParameters
from edge_vla_perception.parameters import PerceptionParameters
from edge_vla_tools.calibration.marker import draw_marker
from edge_vla_tools.calibration.parameter_file import check_writable, write_calibration
from edge_vla_tools.calibration.table import Table
from edge_vla_tools.cli.main import main

POSE = transform_from_rpy((0.9, -0.2, 0.8), (2.6, 0.2, -1.0))
OWN = """\
# My cell.
control:
  ros__parameters:
    speed_scale: 0.2  # Slowly.
perception:
  ros__parameters:
    camera_pose.source: tf
    table: {z_m: 0.3, max_object_height_m: 0.2}"""


def table_at(z_m):
    return Table(z_m, np.array([0.2, -0.4]), np.array([0.8, 0.5]), 0.0, POSE)


def loaded(*files, namespace=""):
    models = {"perception": PerceptionParameters, "control": ControlParameters}
    options = StackOptions(params_file=files, namespace=namespace)
    return validate_parameters(options, models).values()


def test_a_new_file_overrides_the_cameras_parameter_file(tmp_path):
    write_calibration(out := tmp_path / "new.yaml", "", table_at(-0.01))
    perception, control = loaded("realsense", out)
    assert perception.camera_pose.source == "parameter"
    assert perception.camera_pose.optical_to_base == pytest.approx(POSE, abs=1e-4)
    assert (perception.table.x_range_m, perception.table.y_range_m) == ((0.2, 0.8), (-0.4, 0.5))
    assert perception.table.z_m == control.table_z_m == -0.01


def test_an_existing_file_keeps_its_text_its_mode_and_its_link(tmp_path):
    (real := tmp_path / "cell.yaml").write_text(OWN)
    real.chmod(0o640)
    (link := tmp_path / "link.yaml").symlink_to(real)
    for z_m in (0.01, 0.02):
        write_calibration(link, "", table_at(z_m))
    assert real.read_text().startswith(OWN)
    assert real.read_text().count("position_m") == 1
    assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    perception, control = loaded(real)
    assert (perception.camera_pose.source, perception.table.z_m) == ("parameter", 0.02)
    assert (control.speed_scale, perception.table.max_object_height_m) == (0.2, 0.2)


def test_two_robots_share_a_file(tmp_path):
    heights_m = {"/left": 0.01, "/right": 0.02}
    for namespace, z_m in heights_m.items():
        write_calibration(tmp_path / "both.yaml", namespace, table_at(z_m))
    for namespace, z_m in heights_m.items():
        assert next(iter(loaded(tmp_path / "both.yaml", namespace=namespace))).table.z_m == z_m


def test_a_parameter_added_inside_the_block_is_not_lost(tmp_path):
    write_calibration(out := tmp_path / "out.yaml", "", table_at(0))
    edited = out.read_text().replace("    table_z_m", "    speed_scale: 0.1\n    table_z_m")
    out.write_text(edited)
    with pytest.raises(EdgeVlaError, match="without changing"):
        write_calibration(out, "", table_at(0.01))
    assert out.read_text() == edited


@pytest.mark.parametrize(
    "content",
    [b"a: [", b"format: 1\ncards: []\n", b"\x89PNG\0", b"{control: {ros__parameters: {a: 1}}}"],
)
def test_a_file_that_cannot_take_the_block_is_left_unchanged(tmp_path, content):
    (out := tmp_path / "out.yaml").write_bytes(content)
    with pytest.raises(EdgeVlaError, match=r"out\.yaml"):
        check_writable(out, "")
    assert out.read_bytes() == content
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("name", [".", "missing/out.yaml", "x" * 300])
def test_a_place_that_cannot_be_written_is_refused(tmp_path, name):
    with pytest.raises(EdgeVlaError, match="another --out"):
        check_writable(tmp_path / name, "")


def test_the_pdf_is_an_a4_page(tmp_path):
    pdf = tmp_path / "marker.pdf"
    assert main(["calibrate", "--print-marker", str(pdf)]) == 0
    page_pt = re.search(rb"/MediaBox \[ ?0 0 ([\d.]+) ([\d.]+)", pdf.read_bytes()).groups()
    assert np.array(page_pt, float) / 72 * 25.4 == pytest.approx((210, 297), abs=0.4)


def test_the_marker_overwrites_nothing(tmp_path, capsys):
    png = tmp_path / "marker.png"
    statuses = [main(["calibrate", "--print-marker", str(each)]) for each in (png, png, tmp_path)]
    assert statuses == [0, 2, 2]
    assert len(capsys.readouterr().err.splitlines()) == 2
    with Image.open(png) as picture:
        assert np.array_equal(picture, draw_marker(16))
