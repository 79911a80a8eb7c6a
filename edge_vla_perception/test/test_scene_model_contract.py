"""What every installed `SceneModel` must do."""

from dataclasses import replace

import numpy as np
import pytest
from synthetic_table import BLUE, GREEN, Solid, arm_over, open_bin, pitched, render_posed

from edge_vla_common.config.plugins import load_plugin, plugin_names
from edge_vla_common.protocols.scene_model import ENTRY_POINT_GROUP
from edge_vla_common.types.scene import NO_ENTITY
from edge_vla_perception.perceiver import measure
from edge_vla_perception.segmentation.geometric import GeometricSegmenter
from edge_vla_perception.tracking.numbering import IdCounter

CUBE = Solid((0.4, -0.2), (0.04,) * 3)
SLAB = Solid((0.55, 0.1), (0.1, 0.08, 0.03), BLUE)


@pytest.fixture(params=plugin_names(ENTRY_POINT_GROUP))
def name(request):
    return request.param


@pytest.fixture
def model(name):
    return load_plugin(ENTRY_POINT_GROUP, name)(IdCounter({}))


def segmented(*solids, **options):
    frame = render_posed(solids, **options)
    return measure(frame, GeometricSegmenter().segment(frame))


def show(model, *solids, held_id=NO_ENTITY, **options):
    return model.update([segmented(*solids, **options)], held_id)


def entity_at(scene, solid):
    center_m = solid.to_base[:3, 3]
    (entity,) = (e for e in scene.entities if np.linalg.norm(e.center_m - center_m) < 0.006)
    return entity


def test_the_scene_describes_the_frame(model):
    scene = show(model, CUBE, SLAB, stamp_s=12.5)
    assert (scene.stamp_s, scene.frame_id, scene.table_z_m) == (12.5, "base_link", 0.0)
    assert np.array_equal(scene.image, render_posed([CUBE, SLAB]).rgb)
    assert {entity_at(scene, each).id for each in (CUBE, SLAB)} == {1, 2}
    assert [entity.support_id for entity in scene.entities] == [NO_ENTITY] * 2
    assert {entity.surface for entity in scene.entities} == {scene.surfaces[0].name}


def test_ids_come_from_the_allocator(name):
    model = load_plugin(ENTRY_POINT_GROUP, name)(IdCounter({40: (*CUBE.at, 0.04)}))
    scene = show(model, CUBE, SLAB)
    assert [entity_at(scene, each).id for each in (CUBE, SLAB)] == [40, 41]


def test_ids_last_when_things_move(model):
    before = show(model, CUBE, SLAB)
    moved = replace(CUBE, at=(0.6, 0.28), yaw_deg=20)
    after = show(model, moved, SLAB)
    assert len(after.entities) == 2
    assert entity_at(after, moved).id == entity_at(before, CUBE).id
    assert entity_at(after, SLAB).id == entity_at(before, SLAB).id


def test_a_removed_thing_is_dropped_and_another_does_not_inherit_its_id(model):
    (cube,) = show(model, CUBE).entities
    (slab,) = show(model, replace(SLAB, at=CUBE.at)).entities
    assert slab.id != cube.id
    assert show(model).entities == ()


def test_a_held_thing_stays_and_is_recognised_on_its_new_support(model):
    first = show(model, CUBE, SLAB)
    cube, slab = entity_at(first, CUBE), entity_at(first, SLAB)
    hand, arm = arm_over((0.4, -0.1), held_id=cube.id)
    assert show(model, SLAB, hand, arm=arm, held_id=cube.id).entity(cube.id).visible_fraction == 0

    model.note_held(cube.id)
    model.note_held(999)
    scene = show(model, SLAB, replace(CUBE, at=SLAB.at, bottom=0.03))
    assert len(scene.entities) == 2
    assert scene.entity(cube.id).support_id == slab.id
    assert scene.entity(cube.id).bottom_z_m == pytest.approx(0.03, abs=0.003)
    assert scene.entity(cube.id).height_m == pytest.approx(0.04, abs=0.003)


def test_a_thing_in_a_container_is_supported_by_it(model):
    scene = show(model, *open_bin((0.6, 0.2)), Solid((0.6, 0.2), (0.04,) * 3, GREEN, bottom=0.005))
    cube, container = sorted(scene.entities, key=lambda entity: entity.is_hollow)
    assert container.is_hollow
    assert (cube.support_id, container.support_id) == (container.id, NO_ENTITY)


def test_a_thing_that_two_cameras_see_is_one_entity(model):
    side = segmented(CUBE, SLAB, pose=pitched(35, (1.0, 0, 0.7)), name="side")
    scene = model.update([segmented(CUBE, SLAB, name="top"), side], NO_ENTITY)
    assert [view.name for view in scene.views] == ["top", "side"]
    assert len(scene.entities) == 2
    for entity in (entity_at(scene, each) for each in (CUBE, SLAB)):
        assert scene.view_of(entity).name == entity.view
        pixel = scene.view_of(entity).camera.project(entity.center_m)
        assert pixel == pytest.approx(entity.pixel, abs=15)


def test_the_node_uses_the_scene_model_that_its_parameter_names(name, monkeypatch):
    rig = pytest.importorskip("perception_rig")
    plugin = load_plugin(ENTRY_POINT_GROUP, name)
    update = plugin.update
    monkeypatch.setattr(plugin, "update", lambda *given: replace(update(*given), warnings=(name,)))
    with rig.running_node({"scene_model": name}) as (_, camera):
        scene = camera.scene()
    assert scene.warnings == (name,)
    assert len(scene.entities) == 2
