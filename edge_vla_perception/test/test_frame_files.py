import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError
from synthetic_table import OVERHEAD, Solid, card, glyph, pitched, render

from edge_vla_common.errors import EdgeVlaError, InputError
from edge_vla_common.types.camera import Intrinsics
from edge_vla_common.types.plan import Relation, Step, Task
from edge_vla_perception.cameras.alignment import check_alignment
from edge_vla_perception.cameras.calibration_files import read_calibration
from edge_vla_perception.cameras.frame_files import read_frame
from edge_vla_perception.cameras.lens import Lens
from edge_vla_perception.parameters import CameraPoseParameters
from edge_vla_perception.perceiver import Perceiver
from edge_vla_perception.visualization.annotation import annotate, save_picture

MATRIX = "[600.0, 0, 320, 0, 6e2, 240, 0, 0, 1]"
ROS_YAML = f"image_width: 640\nimage_height: 480\ncamera_matrix: {{rows: 3, data: {MATRIX}}}\n"
OPENCV_YAML = f"%YAML:1.0\n---\ncamera_matrix: !!opencv-matrix\n   dt: d\n   data: {MATRIX}\n"
ECHOED = f"header:\n  frame_id: c\nheight: 480\nwidth: 640\nd: []\nk: {MATRIX}\n---\n"
DISTORTION = "distortion_model: {}\ndistortion_coefficients: {{data: {}}}\n"


@pytest.fixture
def read(tmp_path):
    def read(rgb=None, depth=None, camera=ROS_YAML, suffix=".png", orientation=None):
        paths = [tmp_path / name for name in (f"rgb{suffix}", "depth.png", "camera.yaml")]
        exif = Image.Exif()
        if orientation is not None:
            exif[0x0112] = orientation
        if isinstance(rgb, np.ndarray):
            cv2.imwrite(str(paths[0]), rgb)
        else:
            (rgb or Image.new("RGB", (640, 480))).save(paths[0], exif=exif.tobytes())
        depth = np.full((480, 640), 800, np.uint16) if depth is None else depth
        if isinstance(depth, bytes):
            paths[1] = tmp_path / ("depth.npy" if b"NUMPY" in depth else "depth.png")
            paths[1].write_bytes(depth)
        elif depth.dtype.kind == "u":
            cv2.imwrite(str(paths[1]), depth)
        else:
            paths[1] = tmp_path / "depth.npy"
            np.save(paths[1], depth)
        paths[2].write_text(camera)
        return read_frame(*paths)

    return read


@pytest.mark.parametrize("depth", [np.uint16(800), np.float32(0.8)])
@pytest.mark.parametrize(
    "camera",
    [ROS_YAML, OPENCV_YAML, ECHOED * 2, ECHOED + "header:\n  fra", f"mtx: {MATRIX}"],
    ids=["ros", "cv", "echo", "interrupted echo", "tutorial"],
)
def test_a_pixel_lands_where_it_should(read, depth, camera):
    frame = read(depth=np.full((480, 640), depth), camera=camera)
    point = frame.intrinsics.backproject((380, 240), frame.depth_m[240, 380])
    assert point == pytest.approx((0.08, 0, 0.8))


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [(mode, ".png") for mode in ("L", "LA", "RGBA", "P")]
    + [("RGB", ".jpg"), ("L", ".JPG"), ("CMYK", ".jpeg")],
)
def test_pictures_of_any_kind_become_rgb(read, mode, suffix):
    frame = read(Image.new("RGB", (640, 480), (102,) * 3).convert(mode), suffix=suffix)
    assert frame.rgb.shape == (480, 640, 3)
    assert frame.rgb[9, 9] == pytest.approx((102,) * 3, abs=2)


def test_a_16_bit_colour_picture_keeps_its_colours(read):
    blue_green_red = np.full((480, 640, 3), (0, 0x8000, 0xFFFF), np.uint16)
    assert read(blue_green_red).rgb[9, 9].tolist() == [255, 128, 0]


@pytest.mark.parametrize(("orientation", "turns"), [(0, 0), (1, 0), (6, 1), (8, -1)])
def test_a_photograph_is_rotated_by_its_exif_tag(read, orientation, turns):
    upright = np.zeros((480, 640, 3), np.uint8)
    upright[:100, :100] = 255
    stored = Image.fromarray(np.rot90(upright, turns))
    frame = read(stored, suffix=".jpg", orientation=orientation)
    assert np.abs(frame.rgb.astype(int) - upright).mean() < 1


def test_a_far_wall_behind_the_table_is_no_wrong_unit(read):
    depth = np.full((480, 640), 7000, np.uint16)
    depth[320:] = 900
    assert read(depth=depth).depth_m[400, 0] == pytest.approx(0.9)


@pytest.mark.parametrize("suffix", [".yaml", ".json"])
def test_the_calibration_that_opencv_writes(read, tmp_path, suffix):
    file = cv2.FileStorage(str(tmp_path / f"written{suffix}"), cv2.FILE_STORAGE_WRITE)
    file.write("cameraMatrix", np.array([[600.5, 0, 320], [0, 601, 240], [0, 0, 1]]))
    file.write("distCoeffs", np.array([[-0.25], [1e-5], [0], [0], [0]]))
    file.release()
    lens = read(camera=(tmp_path / f"written{suffix}").read_text()).lens
    assert (lens.intrinsics.fx, lens.distortion) == (600.5, (-0.25, 1e-5, 0, 0, 0))


def test_a_16_bit_picture_is_scaled(read):
    ramp = np.tile(np.linspace(0, 65535, 640).astype(np.uint16), (480, 1))
    assert read(Image.fromarray(ramp)).rgb[0, 320] == pytest.approx((127,) * 3, abs=1)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"depth": np.full((480, 640), 800, np.float32)}, "unit"),
        ({"depth": np.ones((480, 640), np.uint16)}, "unit"),
        ({"depth": np.full((480, 640), 120, np.uint16)}, "unit"),
        ({"depth": np.full((480, 640), 5000, np.uint16)}, "unit"),
        ({"suffix": ".jpg", "orientation": 3}, "EXIF orientation 3"),
        ({"suffix": ".jpg", "orientation": 6}, "EXIF orientation 6"),
        ({"camera": "A message was lost!!!\n\ttotal count: 1---\n" + ECHOED}, "Bad YAML.*line 2"),
        ({"rgb": Image.new("RGB", (63, 480))}, "64 pixels a side"),
        ({"camera": ROS_YAML + "distortion: [-0.2, 0, 0, 0, 0]"}, "unknown key"),
        ({"depth": np.ones((240, 320))}, "320 x 240"),
        ({"depth": np.ones((480, 640), np.uint8)}, "8-bit"),
        ({"depth": np.ones((480, 640, 3))}, "one number a pixel"),
        ({"depth": b"not a picture"}, "damaged"),
        ({"depth": b"\x93NUMPY\x01"}, "damaged"),
        ({"rgb": Image.new("1", (5000, 4000))}, "megapixels"),
        ({"camera": ROS_YAML.replace("640", "1280")}, "calibration is for 1280"),
        ({"camera": ROS_YAML.replace("600.0", "0")}, "fx 0"),
        ({"camera": ROS_YAML.replace("600.0", "six")}, "numbers"),
        ({"camera": "format: 1"}, "no 'camera_matrix'"),
        ({"camera": ""}, "one YAML document"),
        ({"camera": ROS_YAML + DISTORTION.format("wavy", [1, 0, 0, 0])}, "wavy"),
    ],
)
def test_bad_files_are_explained(read, given, message):
    with pytest.raises(InputError, match=message):
        read(**given)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent\.png: No such file"):
        read_frame(tmp_path / "absent.png", tmp_path / "depth.png", tmp_path / "camera.yaml")


@pytest.mark.parametrize(
    ("model", "terms", "shrink"),
    [
        ("plumb_bob", [-0.2, 0, 0, 0, 0], lambda r: 1 - 0.2 * r**2),
        ("rational_polynomial", [0, 0, 0, 0, 0, 0.2, 0, 0], lambda r: 1 / (1 + 0.2 * r**2)),
        ("equidistant", [0.1, 0, 0, 0], lambda r: (np.arctan(r) + 0.1 * np.arctan(r) ** 3) / r),
        ("equidistant", [0, 0, 0, 0], lambda r: np.arctan(r) / r),
    ],
)
def test_distortion_is_removed_and_pixels_map_back(read, model, terms, shrink):
    ray = np.array([0.45, 0.3])
    seen = np.round(ray * shrink(np.hypot(*ray)) * 600 + (320, 240)).astype(int)
    picture = cv2.circle(np.zeros((480, 640, 3), np.uint8), seen.tolist(), 3, (255,) * 3, -1)
    camera = ROS_YAML + DISTORTION.format(model, terms)
    frame = read(Image.fromarray(picture), camera=camera)
    assert np.argwhere(frame.rgb[..., 0] > 127).mean(axis=0) == pytest.approx((420, 590), abs=1)
    assert frame.lens.to_camera_pixel((590, 420)) == pytest.approx(seen, abs=1)


def test_a_step_is_drawn_and_saved(tmp_path):
    scene = Perceiver().perceive(render([Solid((0.5, -0.2)), card((0.5, 0.2), glyph("1"))]))
    box, target = scene.entities
    step = Step(
        task=Task.PLACE,
        object_id=box.id,
        object_px=box.pixel,
        object_name="boîte",
        relation=Relation.ON,
        target_id=target.id,
    )
    picture = annotate(scene, [step], "put it there " * 40)
    x, y = np.add(box.pixel, target.pixel) // 2
    assert np.array_equal(annotate(scene)[y, x], scene.image[y, x])
    assert not np.array_equal(picture[y, x], scene.image[y, x])
    save_picture(tmp_path / "scene.png", picture)
    assert np.array_equal(Image.open(tmp_path / "scene.png"), picture)
    with pytest.raises(InputError, match=r"\.png or \.jpg"):
        save_picture(tmp_path / "scene.text", picture)


def test_a_wrist_camera_is_refused():
    with pytest.raises(ValidationError, match="wrist is not supported"):
        CameraPoseParameters(mount="wrist")


K = [600, 0, 320, 0, 610, 240, 0, 0, 1]
COLUMNS = [600, 0, 0, 0, 610, 0, 320, 240, 1]
FOCAL = {"fx": 600, "fy": 610}


@pytest.mark.parametrize(
    ("camera", "units"),
    [
        ({"cam_K": K, "depth_scale": 0.1}, 8000),
        ({str(n): {"cam_K": K, "depth_scale": 1.0} for n in range(3000)}, 800),
        (FOCAL | {"cx": 320, "cy": 240, "depth_scale": 0.1, "width": 640, "height": 480}, 8000),
        ({"width": 640, "height": 480, "intrinsic_matrix": COLUMNS}, 800),
        ({"intrinsic": {"intrinsic_matrix": COLUMNS}, "depth_scale": 5000.0}, 4000),
        (FOCAL | {"ppx": 320, "ppy": 240, "coeffs": [0] * 5, "depth_scale": 0.00025}, 3200),
    ],
    ids=["bop", "bop scene", "bop camera", "open3d", "open3d nested", "realsense"],
)
def test_json_calibrations_give_the_right_point(read, camera, units):
    frame = read(depth=np.full((480, 640), units, "u2"), camera=json.dumps(camera, indent="\t"))
    point = frame.intrinsics.backproject((380, 301), frame.depth_m[301, 380])
    assert point == pytest.approx((0.08, 0.08, 0.8))


def test_a_bop_scene_is_read_at_the_images_frame(tmp_path):
    path = tmp_path / "scene_camera.json"
    path.write_text(json.dumps({n: {"cam_K": K, "depth_scale": n} for n in (1, 2)}))
    assert read_calibration(path, 640, 480, "000002")[1] == 0.002
    with pytest.raises(InputError, match="none is named 'rgb'"):
        read_calibration(path, 640, 480, "rgb")


def test_a_given_depth_scale_outranks_the_files(read, tmp_path):
    read(depth=np.full((480, 640), 2000, "u2"), camera=json.dumps({"cam_K": K, "depth_scale": 1}))
    paths = (tmp_path / name for name in ("rgb.png", "depth.png", "camera.yaml"))
    assert read_frame(*paths, depth_scale_m=0.00025).depth_m == pytest.approx(0.5)


@pytest.mark.parametrize(("cx", "cy"), [(160, 120), (424, 240), (480, 270)])
def test_intrinsics_of_another_resolution_are_named(read, cx, cy):
    with pytest.raises(InputError, match=f"camera.yaml.* for about {2 * cx} x {2 * cy}"):
        read(camera=json.dumps(FOCAL | {"cx": cx, "cy": cy}))


CUBES = [Solid((0.4 + x, x * 2 - 0.2)) for x in (0, 0.1, 0.2)]


@pytest.mark.parametrize("noise_seed", [None, 1])
@pytest.mark.parametrize("warp", [[[1, 0, 20], [0, 1, 0]], [[0.7, 0, 106], [0, 0.7, 72]]])
def test_depth_that_is_not_aligned_is_named(warp, noise_seed):
    frame = render(CUBES, noise_seed=noise_seed)
    assert len(Perceiver().perceive(frame).entities) == 3
    options = {"flags": cv2.INTER_NEAREST, "borderMode": cv2.BORDER_REPLICATE}
    depth_m = cv2.warpAffine(frame.depth_m, np.array(warp, float), (640, 480), **options)
    with pytest.raises(EdgeVlaError, match="not aligned"):
        Perceiver().perceive(replace(frame, depth_m=depth_m))


@pytest.mark.parametrize("factor", [0.5, 2.5])
def test_a_camera_with_a_pose_refuses_depth_in_another_unit(factor):
    frame = render(CUBES)
    with pytest.raises(EdgeVlaError, match=f"{factor} times as far .*depth_scale_m"):
        Perceiver().perceive(replace(frame, depth_m=frame.depth_m * factor), OVERHEAD)


@pytest.mark.parametrize("y_m", [0.09, 0.1, 0.11])
def test_a_thing_in_the_tables_colour_is_not_taken_for_unaligned_depth(y_m):
    hidden = Solid((0.5, 0.0), look=(215, 212, 205))
    assert check_alignment(render([hidden, card((0.51, y_m), glyph("1"))], table="pale"))


def test_noise_in_a_far_background_is_no_misalignment():
    lens = Lens(Intrinsics(960, 540, 700.0, 700.0, 479.5, 269.5))
    frame = render([Solid((0.45, -0.15))], pitched(65, (1.3, 0, 0.37)), noise_seed=1, lens=lens)
    assert len(Perceiver().perceive(frame).entities) == 1
