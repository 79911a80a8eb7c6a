import yaml

from edge_vla_sim.bridge_config import BRIDGE_CONFIG
from edge_vla_sim.gazebo import topics

BRIDGED = yaml.safe_load(BRIDGE_CONFIG.read_text())


def test_the_bridges_carry_the_simulators_public_topics_and_no_truth():
    names = [value for key, value in vars(topics).items() if key.isupper()]
    public = {name for name in names if name.startswith("/edge_vla/")}
    assert {topic["gz_topic_name"] for topic in BRIDGED} == public


def test_only_the_clock_escapes_a_namespace():
    names = [topic["ros_topic_name"] for topic in BRIDGED]
    assert [name for name in names if name.startswith("/")] == ["/clock"]


def test_each_topic_has_only_what_humbles_bridge_knows():
    keys = {"ros_topic_name", "gz_topic_name", "ros_type_name", "gz_type_name", "direction"}
    assert all(set(topic) == keys for topic in BRIDGED)
    assert {topic["direction"] for topic in BRIDGED} == {"GZ_TO_ROS", "ROS_TO_GZ"}
