"""Stores taught places, which are named tool poses, in ``places.json``."""

import threading
from pathlib import Path

from pydantic import BaseModel

from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.skills.things import ToolPose
from edge_vla_agent.state import PLACES_FILE, adoption_hint, robot_folder
from edge_vla_agent.storage import read_versioned
from edge_vla_common.atomic import write_atomically
from edge_vla_common.errors import EdgeVlaError, ErrorCode, InputError

FORMAT = 1


class _File(BaseModel):
    format: int = FORMAT
    places: dict[str, ToolPose] = {}


class Places:
    """A robot's taught places. Names ignore case and spacing, and the file is read at every use."""

    def __init__(self, parameters: AgentParameters, folder: Path | None = None) -> None:
        """By default, ``folder`` is the current robot's folder."""
        self._parameters, self._folder = parameters, folder
        self._lock = threading.Lock()

    @property
    def path(self) -> Path:
        return (self._folder or robot_folder(self._parameters)) / PLACES_FILE

    def has(self, name: str) -> bool:
        return _stored_name_of(name, self.all()) is not None

    def all(self) -> dict[str, ToolPose]:
        """All places. An unreadable file raises ``STORAGE_FAILED``, so it is never overwritten."""
        if not self.path.exists():
            return {}
        try:
            return read_versioned(_File, self.path, "file of taught places", FORMAT).places
        except InputError as error:
            raise EdgeVlaError(
                ErrorCode.STORAGE_FAILED, f"{error.message} Fix the file, or move it away."
            ) from error

    def pose_of(self, name: str) -> ToolPose:
        places = self.all()
        return places[self._require(name, places)]

    def teach(self, name: str, pose: ToolPose, *, replace: bool) -> None:
        with self._lock:
            places = self.all()
            if (stored_name := _stored_name_of(name, places)) and not replace:
                raise InputError(
                    f'There is already a place "{stored_name}". Pass replace to move it.'
                )
            self._write(places | {stored_name or " ".join(name.split()): pose})

    def forget(self, name: str) -> None:
        with self._lock:
            places = self.all()
            del places[self._require(name, places)]
            self._write(places)

    def _require(self, name: str, places: dict[str, ToolPose]) -> str:
        if stored_name := _stored_name_of(name, places):
            return stored_name
        advice = f"There are: {', '.join(places)}." if places else "Teach one with teach_place."
        hint = adoption_hint(self._parameters, PLACES_FILE)
        raise EdgeVlaError(ErrorCode.NOT_FOUND, f'No place is called "{name}". {advice}{hint}')

    def _write(self, places: dict[str, ToolPose]) -> None:
        try:
            write_atomically(
                self.path, _File(places=places).model_dump_json(indent=1), private=True
            )
        except OSError as error:
            raise EdgeVlaError(
                ErrorCode.STORAGE_FAILED,
                f"Cannot write {self.path}: {error.strerror}. "
                "Free some space, or set state_folder.",
            ) from error


def _stored_name_of(name: str, places: dict[str, ToolPose]) -> str | None:
    wanted = name.casefold().split()
    return next((each for each in places if each.casefold().split() == wanted), None)
