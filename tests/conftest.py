import pytest

from edge_vla_common.ros import names


@pytest.fixture(autouse=True, scope="session")
def _private_state(tmp_path_factory):
    """Keep the tests' agents out of the user's own memory and records."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(names.STATE_VARIABLE, str(tmp_path_factory.mktemp("state")))
        yield
