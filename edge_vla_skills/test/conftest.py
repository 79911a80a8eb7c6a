import sys
from pathlib import Path

import pytest

from edge_vla_common.ros import names

# The toy table and agent are shared with the tests of the agent.
sys.path.append(str(Path(__file__).resolve().parents[2] / "edge_vla_agent" / "test"))


@pytest.fixture(autouse=True, scope="session")
def _private_state(tmp_path_factory):
    """An agent remembers all that it does, and not in the user's memory however tests are run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(names.STATE_VARIABLE, str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts an agent that remembers, after ending the one before."""
    from remembering_agent import Robot

    monkeypatch.setenv(names.STATE_VARIABLE, str(tmp_path / "state"))
    monkeypatch.setenv(names.RECORDS_VARIABLE, str(tmp_path / "records"))
    robots = []

    def restart(*arguments, **keywords):
        if robots:
            robots[-1].agent.close()
        robots.append(Robot(*arguments, **keywords))
        return robots[-1]

    yield restart
    robots[-1].agent.close()
