"""Settings for every test suite in the workspace."""

import signal
import sys

# The convention is that a test which needs one of these starts with `pytest.importorskip`.
_HIDDEN_WHEN_QUICK = ("torch", "gz")


class _HideHeavyPackages:
    """An import hook under which those packages appear not to be installed."""

    def find_spec(self, name, path, target=None):
        if name in _HIDDEN_WHEN_QUICK:
            raise ModuleNotFoundError("left out by --quick", name=name)


def pytest_addoption(parser):
    parser.addoption(
        "--quick",
        action="store_true",
        help="leave out the tests that need Gazebo or PyTorch, and those marked slow",
    )


def pytest_configure(config):
    # A shell starts a background job with SIGINT ignored, and child processes inherit that.
    # Tests that send SIGINT must behave as they do in a terminal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if config.getoption("--quick"):
        sys.meta_path.insert(0, _HideHeavyPackages())
        config.option.markexpr = config.option.markexpr or "not slow"
