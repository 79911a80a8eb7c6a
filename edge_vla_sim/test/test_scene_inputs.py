"""Colour names in scene files, and the limits on what a scene may ask to load."""

import pytest
from PIL import Image

from edge_vla_common.errors import InputError
from edge_vla_sim.worlds.scene_file import load_scene


def card(folder, keys):
    (folder / "a.yaml").write_text(f"format: 1\ncards: [{{name: a, at: [0.5, 0], {keys}}}]")
    return load_scene(folder / "a.yaml").cards[0]


@pytest.mark.parametrize(
    ("color", "rgb"),
    [
        ("Red", (0.8, 0.05, 0.05)),
        ("dark blue", (0, 0, 139 / 255)),
        ("'#ff0033'", (1, 0, 0.2)),
        ("[0, 0.5, 1]", (0, 0.5, 1)),
    ],
)
def test_a_colour_is_a_name_a_code_or_three_numbers(tmp_path, color, rgb):
    assert card(tmp_path, f"color: {color}").color == pytest.approx(rgb)


def test_a_misspelt_colour_gets_a_suggestion(tmp_path):
    with pytest.raises(InputError, match=r"cards\[0\].color: .* did you mean 'yellow'"):
        card(tmp_path, "color: yelow")


def test_a_huge_picture_is_refused_from_its_header(tmp_path):
    Image.new("1", (10_000, 10_000)).save(tmp_path / "a.png")
    (tmp_path / "a.png").write_bytes((tmp_path / "a.png").read_bytes()[:200])
    with pytest.raises(InputError, match=r"is 10000 x 10000\. Shrink it to 16 megapixels"):
        card(tmp_path, "image: a.png")
