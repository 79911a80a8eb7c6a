"""Real faults, each with the error code that it must end in.

A scenario is handed a `MockCell`, and returns how its goal ended. None names the code to the
product: they break its surroundings, such as the camera, the arm or the model's reply. A few call
the part that raises the code directly.
"""

import pkgutil

import mock_cell  # noqa: F401  It puts the packages' doubles on the path.
import pytest

from edge_vla_common.errors import EdgeVlaError

MODULES = [each.name for each in pkgutil.iter_modules(__path__, f"{__name__}.")]
pytest.register_assert_rewrite(*MODULES)

SCENARIOS = []


def provokes(code, words="", *, moves=False):
    """Register a scenario, with words that its message must hold and whether anything may move."""

    def register(scenario):
        SCENARIOS.append(pytest.param(scenario, code, words, moves, id=scenario.__name__))
        return scenario

    return register


def error_of(action, *arguments, **keywords):
    with pytest.raises(EdgeVlaError) as caught:
        action(*arguments, **keywords)
    return caught.value
