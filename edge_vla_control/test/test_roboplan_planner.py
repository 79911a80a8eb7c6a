import pytest

pytest.importorskip("roboplan")

from planner_contract import PROFILE, PlannerContract

from edge_vla_control.planning.planner import load_planner


class TestRoboplan(PlannerContract):
    @pytest.fixture
    def planner(self):
        return load_planner("roboplan", PROFILE)
