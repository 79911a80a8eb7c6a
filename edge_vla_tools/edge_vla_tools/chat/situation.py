"""What is known before a plan is made: the table, the hand, and what the site says."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edge_vla_tools.chat.turn import Skills, Turn


@dataclass(frozen=True)
class Situation:
    """``things`` are those of ``describe_scene``, by id. ``held_id`` is 0 for an unknown load."""

    things: Mapping[int, Mapping[str, Any]]
    held_id: int | None
    rules: str = ""
    passages: tuple[str, ...] = ()

    @property
    def load(self) -> str:
        return "empty" if self.held_id is None else f"holds {self.name(self.held_id)}"

    def name(self, thing_id: int) -> str:
        thing = self.things.get(thing_id)
        return f"the {thing['label']}" if thing else "something"


def survey(turn: Turn, skills: Skills) -> Situation:
    """Raise the error of any look that fails, since no plan could be checked without it."""
    things = turn.probe("describe_scene").require_ok()["things"]
    arm = turn.probe("robot_state").require_ok()
    rules = ""
    passages: list[dict[str, Any]] = []
    if "list_rules" in skills:
        listed = turn.probe("list_rules").require_ok()
        # The first line only names the file, or says that there are no rules.
        rules = listed["message"].partition("\n")[2]
    if "search_manual" in skills:
        passages = turn.probe("search_manual", {"query": turn.request}).require_ok()["passages"]
    return Situation(
        things={thing["id"]: thing for thing in things},
        held_id=(arm["held_id"] or 0) if arm["holding"] else None,
        rules=rules,
        passages=tuple(f"{each['heading']}: {each['text']}" for each in passages),
    )
