from dataclasses import replace

import numpy as np
import pytest
from shapely.geometry import Polygon

from edge_vla_common.geometry.transforms import transform_from_rpy
from edge_vla_common.scene_analysis.surfaces import surfaces_called
from edge_vla_common.types.camera import Camera, Intrinsics
from edge_vla_common.types.scene import CameraView, Entity, EntityKind, Mask, Scene, SupportSurface
from edge_vla_common.types.solid import Shape, Solid

SQUARE = np.array([(1.0, 1.0), (-1.0, 1.0), (-1.0, -1.0), (1.0, -1.0)])
SHELF = SupportSurface(name="shelf", z_m=0.2, outline_m=SQUARE * 0.1 + (0.7, 0.0))


def box(size_m=(0.04, 0.06, 0.2), **fields):
    size_m = np.array(size_m)
    return Entity(
        id=1,
        center_m=np.zeros(3),
        size_m=size_m,
        footprint_m=SQUARE * size_m[:2] / 2,
        points_m=np.array([size_m / 2]),
        pixel=(0, 0),
        mask=Mask((0, 0), np.ones((1, 1), bool)),
        picture=np.zeros((1, 1, 4), np.uint8),
        **fields,
    )


def scene_of(*entities):
    def view(name, x_m):
        pose = transform_from_rpy((x_m, 0, 1), (np.pi, 0, 0))
        image = np.full((3, 4, 3), len(name), np.uint8)
        return CameraView(name=name, camera=Camera(Intrinsics(4, 3, 5, 5, 2, 1), pose), image=image)

    return Scene(
        stamp_s=1.0,
        frame_id="base_link",
        views=(view("overhead", 0.5), view("wrist", 0.2)),
        surfaces=(SupportSurface(z_m=0.0), SHELF),
        entities=entities,
    )


def test_a_box_that_tips_over_gets_a_new_height_and_footprint():
    lying = box().moved(transform_from_rpy((0.5, 0, 0.02), (0, np.pi / 2, 0)))
    assert (lying.bottom_z_m, lying.top_z_m) == pytest.approx((0.0, 0.04))
    assert lying.outline.bounds == pytest.approx((0.4, -0.03, 0.6, 0.03))
    assert Polygon(lying.footprint_m).exterior.is_ccw
    assert lying.points_m[0] == pytest.approx((0.6, 0.03, 0.0))


def test_a_turn_about_z_keeps_the_height():
    turned = box().moved(transform_from_rpy((0, 0, 0), (0, 0, np.pi / 2)))
    assert (turned.yaw_rad, turned.height_m) == pytest.approx((np.pi / 2, 0.2))
    assert turned.outline.bounds == pytest.approx((-0.03, -0.02, 0.03, 0.02))


def test_a_card_is_any_entity_that_is_flat():
    card = box((0.1, 0.1, 0.001))
    assert card.kind is EntityKind.CARD
    assert card.moved(transform_from_rpy((0, 0, 0), (1.0, 0, 0))).kind is EntityKind.OBJECT
    assert box((0.1, 0.1, 0.003)).kind is EntityKind.OBJECT
    assert box(is_hollow=True).kind is EntityKind.CONTAINER


@pytest.mark.parametrize(
    ("point_m", "name"),
    [((0.7, 0, 0.25), "shelf"), ((0.7, 0, 0.1), "table"), ((0.4, 0, 0.25), "table")],
)
def test_the_surface_below_a_point(point_m, name):
    assert scene_of().surface_below(np.array(point_m)).name == name


def test_the_whole_scene_model_crosses_ros():
    pytest.importorskip("rclpy")
    from edge_vla_common.ros.conversions import scene_from_message, scene_to_message

    solid = Solid(Shape.CYLINDER, np.full(3, 0.02), transform_from_rpy((0, 0, 0.1), (0, 0.3, 0)))
    tilted = box(view="wrist", surface="shelf", collision_solids=(solid,)).moved(
        transform_from_rpy((0.7, 0, 0.3), (0.4, 0.2, 1.0))
    )
    scene = scene_from_message(scene_to_message(scene_of(tilted)))
    (entity,) = scene.entities
    assert entity.entity_to_base == pytest.approx(tilted.entity_to_base)
    assert entity.collision_solids[0].shape is Shape.CYLINDER
    assert entity.collision_solids[0].solid_to_parent == pytest.approx(solid.solid_to_parent)
    assert scene.surface_of(entity).z_m == 0.2
    assert scene.surface_of(entity).outline_m == pytest.approx(SHELF.outline_m)
    assert scene.view_of(entity).camera.optical_to_base[0, 3] == pytest.approx(0.2)
    assert [(view.name, view.image.max()) for view in scene.views] == [
        ("overhead", 8),
        ("wrist", 5),
    ]


def test_a_message_with_only_a_table_height_has_one_surface_and_one_camera():
    pytest.importorskip("rclpy")
    from edge_vla_common.ros.conversions import scene_from_message
    from edge_vla_interfaces import msg

    scene = scene_from_message(msg.Scene(table_z=0.1))
    assert [(surface.name, surface.z_m) for surface in scene.surfaces] == [("table", 0.1)]
    assert [view.name for view in scene.views] == ["camera"]


def test_a_surfaces_solids_cross_ros_without_becoming_entities():
    pytest.importorskip("rclpy")
    from edge_vla_common.ros.conversions import scene_from_message, scene_to_message

    leg = Solid(
        Shape.BOX, np.array([0.02, 0.02, 0.2]), transform_from_rpy((0.7, 0, 0.1), (0, 0, 1))
    )
    scene = scene_of()
    shelf = replace(SHELF, solids=(leg,))
    message = scene_to_message(replace(scene, surfaces=(scene.surfaces[0], shelf)))
    assert not message.entities
    (solid,) = scene_from_message(message).surfaces[1].solids
    assert solid.solid_to_parent == pytest.approx(leg.solid_to_parent)


def test_a_surfaces_name_is_compared_without_accents():
    scene, shelf = scene_of(), replace(SHELF, name="présentoir")
    scene = replace(scene, surfaces=(scene.surfaces[0], shelf))
    assert surfaces_called("the Presentoir", scene) == [shelf]
