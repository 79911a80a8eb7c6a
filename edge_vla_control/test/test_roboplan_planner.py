import pytest

pytest.importorskip("roboplan")

from planner_contract import PROFILE, PlannerContract

from edge_vla_control.planning.factory import PlannerName, create_planner


class TestRoboplan(PlannerContract):
    @pytest.fixture
    def planner(self):
        return create_planner(PlannerName.ROBOPLAN, PROFILE)
