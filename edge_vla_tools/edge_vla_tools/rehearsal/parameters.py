"""Derives the parameters of a rehearsal's stack from those of the live stack."""

from collections.abc import Mapping
from typing import Any

from edge_vla_common.config.parameters import declarations
from edge_vla_common.ros import names
from edge_vla_perception.tracking.numbering import describe_first_ids
from edge_vla_sim.worlds.layout import lay_out
from edge_vla_tools.rehearsal.replica import Replica
from edge_vla_tools.stack import NODE_PARAMETERS

# Parameters and groups that select hardware, wait for a person, or say where data goes. The live
# stack's embodiment above all must not be copied, because its drivers may move the real robot.
_NOT_COPIED = {
    names.PERCEPTION_NODE: {"camera", "camera_pose", "table"},
    names.CONTROL_NODE: {"embodiment", "arm", "gripper", "table_z_m", "confirm"},
    names.AGENT_NODE: {"event_sinks", "records", "state_folder", "simulated"},
}


def rehearsal_parameters(
    live: Mapping[str, Mapping[str, Any]], replica: Replica
) -> dict[str, dict[str, Any]]:
    """The parameters that differ from their defaults, by node and dotted name."""
    values = {
        node: {
            each.name: live[node][each.name]
            for each in declarations(model())
            if each.name.partition(".")[0] not in _NOT_COPIED.get(node, ())
            and live[node].get(each.name, each.default) != each.default
        }
        for node, model in NODE_PARAMETERS.items()
    }
    mount = replica.scene.camera
    tops_m = {
        replica.ids[name]: (body.center_m[0], body.center_m[1], body.top_z_m)
        for name, body in lay_out(replica.scene).items()
    }
    # The simulated objects must get the real objects' ids, because the program may use those.
    values[names.PERCEPTION_NODE] |= {
        "first_ids": describe_first_ids(tops_m),
        "camera_pose.position_m": mount.optical_to_base[:3, 3].tolist(),
        "camera_pose.rpy_deg": [180.0, 0.0, 90.0 + mount.yaw_deg],
    }
    values[names.AGENT_NODE]["records.enabled"] = False
    return values
