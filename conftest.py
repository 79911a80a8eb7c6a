"""Settings for every test suite in the workspace."""

import signal
import sys

import pytest

# The convention is that a test which needs one of these starts with `pytest.importorskip`.
_HIDDEN_WHEN_QUICK = ("torch", "gz")


class _HideHeavyPackages:
    """An import hook under which those packages appear not to be installed."""

    def find_spec(self, name, path, target=None):
        if name in _HIDDEN_WHEN_QUICK:
            raise ModuleNotFoundError("left out by --quick", name=name)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path, parent):
    """Collect a test file as pytest does, before launch_testing's plug-in can import it.

    That plug-in imports each file while the folder is collected. There, one file's `importorskip`
    would skip the whole package, with exit status 0.
    """
    if module_path.name != "__init__.py":
        return pytest.Module.from_parent(parent, path=module_path)
    return None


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
