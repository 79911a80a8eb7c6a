import yaml

from edge_vla_bringup.parameter_files import CONFIG_FOLDER
from edge_vla_common import names

LAYOUT = yaml.safe_load((CONFIG_FOLDER / "edge_vla.rviz").read_text())


def test_the_displays_hear_our_latched_topics():
    displays = LAYOUT["Visualization Manager"]["Displays"]
    topics = [value for each in displays for key, value in each.items() if key.endswith("Topic")]
    assert {each["Durability Policy"] for each in topics} == {"Transient Local"}
    assert {each["Value"] for each in topics} == {
        "robot_description",
        names.ANNOTATED_IMAGE_TOPIC,
        names.ENTITY_MARKERS_TOPIC,
        names.GOAL_MARKERS_TOPIC,
        names.PLANNED_PATH_TOPIC,
    }


def test_the_docks_are_shown():
    window = LAYOUT["Window Geometry"]
    assert window["Hide Left Dock"] is window["Hide Right Dock"] is False
