import pytest

from edge_vla_common.ros import names


@pytest.fixture(autouse=True, scope="session")
def _private_state(tmp_path_factory):
    """An agent remembers all that it does, and not in the user's memory however tests are run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(names.STATE_VARIABLE, str(tmp_path_factory.mktemp("state")))
        yield
