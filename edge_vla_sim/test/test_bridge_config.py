from edge_vla_sim.bridge_config import bridged_topics
from edge_vla_sim.gazebo import topics


def test_the_bridges_carry_the_simulators_public_topics_and_no_truth():
    names = [value for key, value in vars(topics).items() if key.isupper()]
    public = {name for name in names if name.startswith("/edge_vla/")}
    assert {topic.gz_topic_name for topic in bridged_topics()} == public


def test_only_the_clock_escapes_a_namespace():
    names = [topic.ros_topic_name for topic in bridged_topics()]
    assert [name for name in names if name.startswith("/")] == ["/clock"]
