"""Fits the embedded model's name weights, and reports how they do on pictures not fitted on.

Each picture is paired with phrases that mean it and with phrases that do not. A logistic
regression then maps the scorer's evidence to the odds.
"""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import yaml
from scipy.optimize import minimize

from edge_vla_common.cancellation import CancelToken
from edge_vla_eval.harness.figures import dict_table, fraction
from edge_vla_eval.studies.naming import samples
from edge_vla_eval.studies.naming.samples import Sample
from edge_vla_eval.studies.running import exit_status_of
from edge_vla_reasoning.backends.embedded.calibration import (
    EVEN_CHANCE,
    HAND_SET,
    Evidence,
    shortfall_of,
)
from edge_vla_reasoning.backends.profile import EmbeddedSettings
from edge_vla_tools.output import show

_HEADER = "# Written by edge_vla_eval.studies.naming.calibration. Do not edit.\n"
# The prior odds. On a table of five things, a name means one. Artwork needs less caution, since a
# look-alike check follows its score.
_WRONG_PER_RIGHT = {"artwork": 2.0, "photo": 4.0}
_RIDGE = 1e-3  # Keeps the weights finite where the classes are separable.

Pairs = list[tuple[Evidence, bool]]
"""The evidence for a phrase and a picture, and whether the phrase is right."""


def pairs_of(half: Sequence[Sample], evidence: Callable[[str, Sample], Evidence]) -> Pairs:
    """Each picture with its own phrases, and with the first name of every other group.

    No look-alikes are added, since those must score well enough to be asked about.
    """
    pairs = []
    for sample in half:
        others = {each.right[0] for each in half if each.group != sample.group}
        pairs += [(evidence(phrase, sample), True) for phrase in sample.right]
        wrong = sorted(others - set(sample.right))
        pairs += [(evidence(phrase, sample), False) for phrase in wrong]
    return pairs


def fit(pairs: Pairs, wrong_per_right: float) -> dict[str, float]:
    """The weights of a logistic regression."""
    keys = [key for key in pairs[0][0] if key != HAND_SET]
    features = np.array([[evidence[key] for key in keys] for evidence, _ in pairs])
    offsets = np.array([evidence.get(HAND_SET, 0.0) for evidence, _ in pairs])
    is_right = np.array([each for _, each in pairs])
    shares = np.where(is_right, 1 / is_right.sum(), wrong_per_right / (~is_right).sum())

    def loss(weights: np.typing.NDArray[np.float64]) -> float:
        logits = weights[0] + features @ weights[1:] + offsets
        errors = np.logaddexp(0, np.where(is_right, -logits, logits))
        return float(shares @ errors + _RIDGE * weights[1:] @ weights[1:])

    fitted = minimize(loss, np.zeros(len(keys) + 1)).x
    weights = {key: round(float(x), 2) for key, x in zip(["bias", *keys], fitted, strict=True)}
    return weights | ({HAND_SET: 1.0} if HAND_SET in pairs[0][0] else {})


def accepted(pairs: Pairs, weights: Evidence, *, right: bool) -> str:
    fits = [shortfall_of(e, weights) <= EVEN_CHANCE for e, is_right in pairs if is_right == right]
    return fraction(sum(fits), len(fits))


def measure(stamps: Path) -> dict[str, dict[str, Pairs]]:
    """The pairs of each domain, in the halves "tuning" and "check"."""
    photos, cards = samples.photos(stamps), list(samples.artwork())
    from edge_vla_reasoning.backends.embedded.feature_cache import FeatureCache  # It loads torch.
    from edge_vla_reasoning.backends.embedded.photo_scorer import Sighting

    features = FeatureCache(EmbeddedSettings())
    vectors = {each: features.small_photo_vector(each.picture, CancelToken()) for each in photos}
    vectors |= {each: features.crop_vector(each.picture, True, CancelToken()) for _, each in cards}
    groups = sorted({each.group for each in photos})  # No kind of thing is in both halves.
    pairs: dict[str, dict[str, Pairs]] = {"artwork": {}, "photo": {}}
    for number, half in enumerate(("tuning", "check")):
        pairs["artwork"][half] = pairs_of(
            [card for its_half, card in cards if its_half == half],
            lambda phrase, card: features.scorer.evidence(phrase, vectors[card]),
        )
        pairs["photo"][half] = pairs_of(
            [each for each in photos if each.group in groups[number::2]],
            lambda phrase, photo: features.photos.evidence(phrase, Sighting(vectors[photo])),
        )
    return pairs


def run(arguments: argparse.Namespace) -> None:
    pairs = measure(arguments.stamps)
    weights = {key: fit(pairs[key]["tuning"], odds) for key, odds in _WRONG_PER_RIGHT.items()}
    text = _HEADER + yaml.safe_dump(weights, sort_keys=False, default_flow_style=None)
    if arguments.out:
        arguments.out.write_text(text, encoding="utf-8")
    rows = [
        {
            "pictures": domain,
            "half": half,
            "right names accepted": accepted(its_pairs, weights[domain], right=True),
            "wrong names accepted": accepted(its_pairs, weights[domain], right=False),
        }
        for domain, halves in pairs.items()
        for half, its_pairs in halves.items()
    ]
    show(f"{text}\n{dict_table(rows)}")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stamps", type=Path, help="the folder of tuxpaint-stamps-default's stamps")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the weights to this file")
    return exit_status_of(lambda: run(parser.parse_args(argv)))


if __name__ == "__main__":
    sys.exit(main())
