"""Gathers the context for the chat's language model: scene, gripper, site rules and manual."""

from collections.abc import Mapping
from typing import Any

from edge_vla_tools.chat.turn import Skills, Turn


class Situation:
    """A request, the skills offered for it, and the state of the cell when it arrives.

    The constructor raises if a query fails, because a plan cannot be checked without this state.
    """

    def __init__(self, turn: Turn, installed: Skills, offered: Skills) -> None:
        self.turn, self.skills = turn, offered
        things = turn.dry_run("describe_scene").require_ok()["things"]
        self.things: Mapping[int, Mapping[str, Any]] = {thing["id"]: thing for thing in things}
        arm = turn.dry_run("robot_state").require_ok()
        # None if the gripper is empty, and 0 if the object in it is unidentified.
        self.held_id: int | None = (arm["held_id"] or 0) if arm["holding"] else None
        self.rules = ""
        self.passages: list[str] = []  # The site manual's passages that match the request.
        if "list_rules" in installed:
            # The first line only names the file, or says that there are no rules.
            self.rules = turn.dry_run("list_rules").require_ok()["message"].partition("\n")[2]
        if "search_manual" in installed:
            found = turn.dry_run("search_manual", {"query": turn.request}).require_ok()
            self.passages = [f"{each['heading']}: {each['text']}" for each in found["passages"]]

    def name(self, thing_id: int) -> str:
        thing = self.things.get(thing_id)
        return f"the {thing['label']}" if thing else "something"
