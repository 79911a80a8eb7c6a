"""Site safety rules: keep-out zones, objects that must never be moved, and speed caps."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, StringConstraints, model_validator
from shapely import affinity
from shapely.geometry import Polygon, box

from edge_vla_common.config.files import StrictModel, read_yaml, require_known_format, validate
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode, InputError
from edge_vla_common.geometry.transforms import FloatArray, Transform, transform_from_rpy
from edge_vla_common.types.plan import Relation, Step
from edge_vla_common.types.scene import Entity, Scene

FORMAT = 1

_MAX_RULES = 50
_ShortText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
_Coordinate = Annotated[float, Field(ge=-20, le=20, strict=True)]


class Zone(StrictModel):
    """A box in the base frame: two opposite corners, and a yaw about its vertical centre line."""

    min_m: tuple[_Coordinate, _Coordinate, _Coordinate]
    max_m: tuple[_Coordinate, _Coordinate, _Coordinate]
    yaw_deg: float = 0.0

    @model_validator(mode="after")
    def _check_order(self) -> "Zone":
        if (self.size_m <= 0).any():
            raise ValueError("min_m must be below max_m in x, y and z")
        return self

    @property
    def size_m(self) -> FloatArray:
        return np.asarray(np.subtract(self.max_m, self.min_m))

    @property
    def zone_to_base(self) -> Transform:
        center_m = np.add(self.min_m, self.max_m) / 2
        return transform_from_rpy(center_m, (0.0, 0.0, np.radians(self.yaw_deg)))

    @property
    def outline(self) -> Polygon:
        return affinity.rotate(box(*self.min_m[:2], *self.max_m[:2]), self.yaw_deg)

    def touches(self, entity: Entity) -> bool:
        overlaps_in_z = entity.bottom_z_m <= self.max_m[2] and entity.top_z_m >= self.min_m[2]
        return overlaps_in_z and bool(self.outline.intersects(entity.outline))

    def covers(self, entity: Entity) -> bool:
        """Whether the entity's whole top face is inside the zone."""
        is_top_within_z = self.min_m[2] <= entity.top_z_m <= self.max_m[2]
        return is_top_within_z and bool(self.outline.contains(entity.outline))


class Rule(StrictModel):
    """The base of all rules. A refusal message quotes the name and the reason."""

    name: _ShortText
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]


class KeepOut(Rule):
    """No part of the arm, the gripper or the held object may enter the zone."""

    zone: Zone


class NeverMove(Rule):
    """Objects that match a description (``thing``), or touch a zone, must not be moved."""

    thing: _ShortText | None = None
    zone: Zone | None = None

    @model_validator(mode="after")
    def _check_thing_or_zone(self) -> "NeverMove":
        if (self.thing is None) == (self.zone is None):
            raise ValueError("give either 'thing' or 'zone'")
        return self


class SpeedCap(Rule):
    """A speed limit. With a zone, it applies only while part of the robot is in that zone."""

    tool_m_s: float | None = Field(default=None, ge=0.01, le=10, strict=True)
    joint_deg_s: float | None = Field(default=None, ge=1, le=1000, strict=True)
    zone: Zone | None = None

    @model_validator(mode="after")
    def _check_has_limit(self) -> "SpeedCap":
        if self.tool_m_s is None and self.joint_deg_s is None:
            raise ValueError("give 'tool_m_s', 'joint_deg_s' or both")
        return self


class _RulesFile(StrictModel):
    format: Literal[1]
    keep_out: tuple[KeepOut, ...] = Field(default=(), max_length=_MAX_RULES)
    never_move: tuple[NeverMove, ...] = Field(default=(), max_length=_MAX_RULES)
    speed_caps: tuple[SpeedCap, ...] = Field(default=(), max_length=_MAX_RULES)

    @model_validator(mode="after")
    def _check_names(self) -> "_RulesFile":
        names = [rule.name for rule in (*self.keep_out, *self.never_move, *self.speed_caps)]
        if repeated := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two rules are named '{repeated}'. Rename one")
        return self


@dataclass(frozen=True)
class Protection:
    """Why an entity must not be moved. ``remark`` is appended to the refusal's first sentence."""

    rule: NeverMove
    remark: str = ""


class SiteRules(_RulesFile):
    """The rules of one file. Nodes compare ``digest`` to check that they have the same rules."""

    format: Literal[1] = 1
    file: str = ""
    digest: str = ""

    def violation(self, rule: Rule, problem: str) -> EdgeVlaError:
        """The error that cites a rule. ``problem`` is a sentence without its full stop."""
        reason = rule.reason if rule.reason[-1] in ".!?" else f"{rule.reason}."
        return EdgeVlaError(
            ErrorCode.RULE_VIOLATED, f"{problem}. Rule '{rule.name}' in {self.file}: {reason}"
        )

    def protections(self, scene: Scene) -> dict[int, Protection]:
        """The entities that must not be moved, by id. Whatever supports them is included.

        If a rule's description is missing from ``scene.recognitions``, it could match any entity,
        so all are protected.
        """
        protected: dict[int, Protection] = {}
        unchecked_rules = []
        for rule in self.never_move:
            if rule.zone:
                ids = [each.id for each in scene.entities if rule.zone.touches(each)]
            elif rule.thing and rule.thing in scene.recognitions:
                ids = list(scene.recognitions[rule.thing])
            else:
                unchecked_rules.append(rule)
                continue
            protected = dict.fromkeys(filter(scene.find, ids), Protection(rule)) | protected
        for entity_id, protection in list(protected.items()):
            support = scene.find(scene.entity(entity_id).support_id)
            while support and support.id not in protected:
                protected[support.id] = Protection(
                    protection.rule, ", since what it carries is not"
                )
                support = scene.find(support.support_id)
        for rule in unchecked_rules[:1]:  # A refusal cites only one rule.
            precaution = Protection(
                rule, f" until the agent has checked that it is not '{rule.thing}'"
            )
            protected = {each.id: precaution for each in scene.entities} | protected
        return protected

    def require_allowed(self, step: Step, scene: Scene) -> None:
        """Raise ``RULE_VIOLATED`` for a step that breaks a rule whatever path is taken."""
        subject = f"'{step.object_name}'" if step.object_name else "The object"
        if protection := self.protections(scene).get(step.object_id):
            raise self.violation(
                protection.rule, f"{subject} is not to be moved{protection.remark}"
            )
        entity = scene.find(step.object_id)
        target = scene.find(step.target_id) if step.relation in (Relation.ON, Relation.IN) else None
        for rule in self.keep_out:
            if entity and rule.zone.touches(entity):
                raise self.violation(rule, f"{subject} lies in a keep-out zone")
            if target and rule.zone.covers(target):
                raise self.violation(rule, f"{subject} would end up in a keep-out zone")


NO_RULES = SiteRules()


def load_rules(path: str) -> SiteRules:
    """Read a rules file, or raise `ConfigurationError`. An empty path means no rules."""
    if not path:
        return NO_RULES
    file = Path(path).expanduser()
    try:
        data = read_yaml(file, "rules file")
        require_known_format(data.get("format"), FORMAT, f"rules file {file}")
        rules = validate(_RulesFile, data, f"rules file {file}")
    except InputError as error:
        raise ConfigurationError(error.message) from error
    digest = hashlib.sha256(rules.model_dump_json(exclude_defaults=True).encode()).hexdigest()
    return SiteRules(file=str(file), digest=digest, **dict(rules))
