import numpy as np
import pytest
from synthetic_table import (
    BLUE,
    GREEN,
    OVERHEAD,
    Solid,
    arm_over,
    card,
    glyph,
    open_bin,
    photograph,
    render,
)

from edge_vla_common.scene_analysis.stacking import has_gap_below, may_hide_another
from edge_vla_perception.perceiver import Perceiver
from edge_vla_perception.tracking import appearance

THREE = card((0.6, 0.15), glyph("3"), 10)
PART_OFFSETS_M = ((0, 0), (0.055, 0.03), (-0.055, -0.02), (0, -0.055))


def box(at, **options):
    return Solid(at, (0.05, 0.07, 0.06), photograph(7), **options)


class Table:
    def __init__(self, noisy):
        self.perceiver, self.noisy, self.looks = Perceiver(), noisy, 0

    def show(self, *solids, arm=None, **options):
        self.looks += 1
        frame = render(solids, noise_seed=self.looks if self.noisy else None, **options)
        self.scene = self.perceiver.perceive(frame, OVERHEAD, arm)
        return self.scene

    def at(self, x, y):
        return min(self.scene.entities, key=lambda e: np.linalg.norm(e.center_m[:2] - (x, y)))


@pytest.fixture(params=[False, True], ids=["clean", "noisy"])
def table(request):
    return Table(request.param)


def test_a_still_scene_is_not_segmented_again(table):
    assert (
        table.show(THREE, box((0.4, -0.1))).entities is table.show(THREE, box((0.4, -0.1))).entities
    )


def test_ids_last_through_a_pick_and_a_place(table):
    table.show(THREE, box((0.4, -0.1)))
    moved, target = table.at(0.4, -0.1), table.at(*THREE.at)

    hand, arm = arm_over((0.4, 0.0), held_id=moved.id)
    assert table.show(THREE, hand, arm=arm).entity(moved.id).visible_fraction == 0

    placed = box(THREE.at, yaw_deg=70, bottom=0.001)
    hand, arm = arm_over((0.585, 0.13), bottom=0.1, radius=0.1)
    scene = table.show(THREE, placed, hand, arm=arm)
    assert [(each.id, each.visible_fraction) for each in scene.entities] == [(target.id, 0)]

    scene = table.show(THREE, placed)
    assert len(scene.entities) == 2
    assert scene.entity(moved.id).support_id == target.id
    assert scene.entity(target.id).outline.area == pytest.approx(0.11**2, rel=0.05)
    assert np.array_equal(scene.entity(target.id).picture, target.picture)


def test_identical_cubes_keep_their_own_ids(table):
    table.show(Solid((0.4, -0.1)), Solid((0.4, 0.1)))
    still, moved = table.at(0.4, -0.1), table.at(0.4, 0.1)
    table.show(Solid((0.4, -0.1)), Solid((0.47, -0.1), yaw_deg=30))
    assert (table.at(0.4, -0.1).id, table.at(0.47, -0.1).id) == (still.id, moved.id)


@pytest.mark.parametrize(("look", "shift"), [(BLUE, 0), (BLUE, 0.008), ((200, 30, 30), 0.002)])
def test_a_cube_stacked_on_its_equal_rests_on_it(table, look, shift):
    base = Solid((0.55, 0.1))
    table.show(base, Solid((0.4, -0.1), look=look))
    lower, upper = table.at(*base.at), table.at(0.4, -0.1)
    table.perceiver.note_held(upper.id)
    scene = table.show(base, Solid((0.55 + shift, 0.1 - shift), look=look, bottom=0.05))
    assert len(scene.entities) == 2
    assert scene.entity(upper.id).support_id == lower.id
    assert scene.entity(upper.id).size_m[2] == pytest.approx(0.05, abs=0.003)


def test_a_thing_put_in_a_bin_keeps_its_id(table):
    table.show(*open_bin((0.6, 0.2)), Solid((0.4, -0.1), look=GREEN))
    container, cube = table.at(0.6, 0.2), table.at(0.4, -0.1)
    scene = table.show(*open_bin((0.6, 0.2)), Solid((0.6, 0.25), look=GREEN, bottom=0.005))
    assert len(scene.entities) == 2
    assert scene.entity(cube.id).support_id == container.id


def test_a_moved_card_keeps_its_id_and_a_removed_thing_is_dropped(table):
    table.show(THREE, box((0.4, -0.1)))
    known = table.at(*THREE.at)
    assert [each.id for each in table.show(card((0.45, 0.2), glyph("3"), -15)).entities] == [
        known.id
    ]
    assert table.show().entities == ()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (THREE, card(THREE.at, glyph("8"), 10)),
        (Solid((0.5, 0)), Solid((0.5, 0), look=BLUE)),
        (Solid((0.5, 0), look=glyph("A")), Solid((0.5, 0), look=glyph("B"))),
        (Solid((0.5, 0)), Solid((0.5, 0), (0.05, 0.05, 0.03))),
    ],
    ids=["digit", "colour", "print", "height"],
)
def test_another_thing_in_the_same_place_gets_a_new_id(table, old, new):
    (before,), (after,) = table.show(old).entities, table.show(new).entities
    assert after.id != before.id
    assert after.picture is not before.picture


def test_light_and_shadows_change_no_id_or_picture(table):
    solids = THREE, box((0.6, 0.04))
    before = table.show(*solids).entities
    after = table.show(*solids, light=0.5, sun=(0, -1, 1)).entities
    assert [(e.id, e.picture.tobytes()) for e in after] == [
        (e.id, e.picture.tobytes()) for e in before
    ]


def test_a_card_gets_a_better_picture_once_it_is_uncovered(table):
    table.show(THREE, box((0.62, 0.18), bottom=0.001))
    covered = table.at(*THREE.at)
    (clear,) = table.show(THREE).entities
    assert clear.id == covered.id
    assert clear.picture[..., 3].mean() > 250 > covered.picture[..., 3].mean()


def test_many_cards_that_are_rearranged_keep_their_ids_without_comparing_every_pair(monkeypatch):
    table, letters = Table(noisy=False), "ABCEFGJKPRTY"
    places = [(0.36 + 0.14 * (n // 4), 0.14 * (n % 4) - 0.21) for n in range(len(letters))]

    def lay(places, yaw_deg):
        cards = zip(places, letters, strict=True)
        table.show(*(card(at, glyph(each), yaw_deg, (0.09, 0.09)) for at, each in cards))
        return [table.at(*at).id for at in places]

    before = lay(places, 0)
    comparisons, same_appearance = [], appearance.same_appearance
    monkeypatch.setattr(
        appearance, "same_appearance", lambda *pair: comparisons.append(1) or same_appearance(*pair)
    )
    assert lay(places[::-1], 100) == before
    assert len(comparisons) <= 12 * len(letters)  # Every pair at every turn would be 48 each.


def test_a_tower_is_split_in_the_first_frame_and_its_layers_keep_their_ids():
    table = Table(noisy=False)
    looks = (BLUE, GREEN, (200, 30, 30))
    tower = [Solid((0.4, -0.25), look=look, bottom=0.05 * i) for i, look in enumerate(looks)]
    lowest, middle, top = sorted(table.show(*tower).entities, key=lambda each: each.top_z_m)
    assert (top.support_id, middle.support_id) == (middle.id, lowest.id)
    table.perceiver.note_held(top.id)
    scene = table.show(*tower[:2], Solid((0.6, 0.1)))
    assert {each.id for each in scene.entities} == {lowest.id, middle.id, top.id}
    assert scene.entity(middle.id).top_z_m == pytest.approx(0.1, abs=0.002)


def test_a_lid_is_seen_to_stand_on_something_and_is_measured_once_lifted(table):
    base, size = Solid((0.4, -0.25), (0.03,) * 3, BLUE), (0.07, 0.07, 0.03)
    scene = table.show(
        base, Solid(base.at, size, bottom=0.03), Solid((0.6, 0.2), (0.05, 0.05, 0.06))
    )
    lid = table.at(*base.at)
    assert not may_hide_another(table.at(0.6, 0.2), scene)
    assert table.noisy or has_gap_below(lid, scene)
    _, arm = arm_over((0.0, 0.5), held_id=lid.id)
    assert table.show(base, arm=arm).entity(lid.id).size_m[2] == pytest.approx(0.03, abs=0.003)


def test_an_arm_detected_before_its_state_is_known_is_dropped_afterwards():
    part, arm = arm_over((0.4, 0.2), bottom=0.0)
    frame, perceiver = render([box((0.55, -0.15)), part]), Perceiver()
    before = perceiver.perceive(frame, OVERHEAD).entities
    after = perceiver.perceive(frame, OVERHEAD, arm).entities
    assert len(before) == 2
    assert [each.id for each in after] == [each.id for each in before if each.center_m[1] < 0]


def test_a_bin_keeps_the_picture_of_its_print_once_parts_cover_it(table):
    at = (0.55, 0.1)
    walls = open_bin(at, look=BLUE)[1:]
    floor = Solid(at, (0.18, 0.18, 0.005), glyph("A", paper=BLUE, ink=(240, 240, 240)))
    (before,) = table.show(floor, *walls).entities
    parts = [Solid((0.55 + x, 0.1 + y), (0.04,) * 3, bottom=0.005) for x, y in PART_OFFSETS_M]
    for count in range(1, len(parts) + 1):
        after = table.show(floor, *walls, *parts[:count]).entity(before.id)
        assert np.array_equal(after.picture, before.picture)
