"""Gathers the planner model's context: the scene, the gripper, the site rules and the manual."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edge_vla_tools.chat.turn import Skills, Turn


@dataclass(frozen=True)
class Situation:
    """The state of the cell when a request arrives.

    Attributes:
        things: The objects that ``describe_scene`` lists, by id.
        held_id: The id of the object in the gripper: None if it is empty, 0 if unidentified.
        rules: The site rules, as text.
        passages: The passages of the site manual that match the request.
    """

    things: Mapping[int, Mapping[str, Any]]
    held_id: int | None
    rules: str = ""
    passages: tuple[str, ...] = ()

    @property
    def gripper_state(self) -> str:
        return "empty" if self.held_id is None else f"holds {self.name(self.held_id)}"

    def name(self, thing_id: int) -> str:
        thing = self.things.get(thing_id)
        return f"the {thing['label']}" if thing else "something"


def gather_situation(turn: Turn, skills: Skills) -> Situation:
    """Query the stack. Any failure is raised, since no plan could be checked without it."""
    things = turn.dry_run("describe_scene").require_ok()["things"]
    arm = turn.dry_run("robot_state").require_ok()
    rules = ""
    passages: list[dict[str, Any]] = []
    if "list_rules" in skills:
        listed = turn.dry_run("list_rules").require_ok()
        # The first line only names the file, or says that there are no rules.
        rules = listed["message"].partition("\n")[2]
    if "search_manual" in skills:
        passages = turn.dry_run("search_manual", {"query": turn.request}).require_ok()["passages"]
    return Situation(
        things={thing["id"]: thing for thing in things},
        held_id=(arm["held_id"] or 0) if arm["holding"] else None,
        rules=rules,
        passages=tuple(f"{each['heading']}: {each['text']}" for each in passages),
    )
