"""Turns the evidence for a name into its *shortfall*, with the weights of a logistic regression.

A shortfall is in logits: 0 or less for a good fit, and 3 for an even chance. The weights are the
output of ``edge_vla_eval.studies.naming.calibration``.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypeAlias

import yaml

Domain: TypeAlias = Literal["artwork", "photo"]
"""Cards and evenly painted solids are artwork. Any other thing's picture is a photo."""
Evidence: TypeAlias = Mapping[str, float]

EVEN_CHANCE = 3.0
HAND_SET = "hand_set"
"""The key of evidence that is in logits already, so that its weight is 1."""
WEIGHTS_FILE = Path(__file__).with_name("name_weights.yaml")
WEIGHTS: dict[Domain, Evidence] = yaml.safe_load(WEIGHTS_FILE.read_text(encoding="utf-8"))


def shortfall_of(evidence: Evidence, weights: Evidence) -> float:
    return EVEN_CHANCE - weights["bias"] - sum(weights[key] * evidence[key] for key in evidence)
