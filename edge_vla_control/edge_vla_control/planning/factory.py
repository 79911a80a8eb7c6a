"""The names by which the evaluation package still loads a planner."""

from edge_vla_control.planning.planner import load_planner as create_planner

__all__ = ["PlannerName", "create_planner"]


class PlannerName:
    """The built-in planners."""

    ROBOPLAN = "roboplan"
