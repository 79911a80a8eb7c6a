import array

import numpy as np
import pytest

from edge_vla_common.errors import EdgeVlaError, ErrorCode
from edge_vla_common.geometry.transforms import transform_from_rpy, yaw_rotation
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.plan import Area, Relation, Step, Task
from edge_vla_common.types.result import InstructionResult, Outcome, Timings
from edge_vla_common.types.scene import CameraView, Entity, Mask, Scene, SupportSurface

pytest.importorskip("rclpy")

from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import Image

from edge_vla_common.ros import conversions, primitives
from edge_vla_interfaces.action import ExecuteInstruction


def over_the_wire(message):
    return deserialize_message(serialize_message(message), type(message))


def test_error_codes_match_the_action_file():
    result = ExecuteInstruction.Result
    constants = {
        name: getattr(result, name)
        for name in dir(result)
        if name.isupper() and isinstance(getattr(result, name), int)
    }
    assert constants == {code.name: code.value for code in ErrorCode}


@pytest.mark.parametrize("mask_shape", [(3, 5), (0, 0)])
def test_a_scene_survives_the_wire(mask_shape):
    random = np.random.default_rng(0)
    entity = Entity(
        id=7,
        center_m=np.array([0.4, -0.1, 0.03]),
        rotation=yaw_rotation(0.3),
        size_m=np.array([0.05, 0.07, 0.06]),
        footprint_m=random.random((4, 2)),
        points_m=random.random((9, 3)),
        pixel=(np.int64(12), np.int64(34)),
        mask=Mask((10, 33), random.random(mask_shape) > 0.5),
        picture=random.integers(0, 256, (6, 4, 4), dtype=np.uint8),
        support_id=2,
    )
    camera = Camera(Intrinsics(64, 48, 60, 61, 32, 24), transform_from_rpy((0.5, 0, 1), (3, 0, 1)))
    scene = Scene(
        stamp_s=12.5,
        frame_id="base_link",
        views=(
            CameraView(camera=camera, image=random.integers(0, 256, (48, 64, 3), dtype=np.uint8)),
        ),
        surfaces=(SupportSurface(z_m=0.0),),
        entities=(entity,),
    )

    back = conversions.scene_from_message(over_the_wire(conversions.scene_to_message(scene)))

    assert (back.stamp_s, back.camera.intrinsics) == (12.5, camera.intrinsics)
    np.testing.assert_allclose(back.camera.optical_to_base, camera.optical_to_base, atol=1e-12)
    np.testing.assert_array_equal(back.image, scene.image)
    for name in ("center_m", "yaw_rad", "size_m", "footprint_m", "points_m", "picture", "pixel"):
        np.testing.assert_allclose(getattr(back.entity(7), name), getattr(entity, name), atol=1e-6)
    np.testing.assert_array_equal(
        back.entity(7).mask.in_image(64, 48), entity.mask.in_image(64, 48)
    )


def test_a_result_survives_the_wire():
    pick = Step(task=Task.PICK, object_id=1, object_px=(3, 4), object_name="cube")
    place = Step(
        task=Task.PLACE,
        object_id=1,
        object_px=(3, 4),
        object_name="cube",
        relation=Relation.IN,
        target_id=2,
        target_px=(0, 0),
        target_name="bin",
        second_target_id=3,
        area=Area(outlines_m=(((0, 0), (0.1, 0), (0, 0.1)),), preferred_m=((0.01, 0.02),)),
        avoid_m=(((1, 1), (2, 1), (1, 2)), ((3, 3), (4, 3), (3, 4))),
        gap_m=0.05,
        fallback_id="resume:1",
        protected_ids=(4, 5),
        turn_rad=0.0,
        place_name="in a corner",
    )
    result = InstructionResult(
        instruction="süß",
        outcome=Outcome.FAILED,
        code=ErrorCode.NO_PATH,
        message="No path.",
        steps=(pick, place),
        timings=Timings(total_s=1.5),
    )
    message = over_the_wire(conversions.result_to_message(result))
    assert conversions.result_from_message(message) == result
    message.code = 999  # From a later release.
    assert conversions.result_from_message(message).code is ErrorCode.INTERNAL_ERROR


def test_reads_padded_big_endian_rows():
    data = array.array("B", [1, 0, 0, 2, 9, 9, 0, 3, 0, 4, 9, 9])
    message = Image(height=2, width=2, encoding="16UC1", is_bigendian=1, step=6, data=data)
    assert primitives.image_from_message(message).tolist() == [[256, 2], [3, 4]]


def test_a_short_image_is_a_bad_frame():
    with pytest.raises(EdgeVlaError) as raised:
        primitives.image_from_message(Image(height=2, width=2, encoding="rgb8", step=6))
    assert raised.value.code == ErrorCode.BAD_FRAME
