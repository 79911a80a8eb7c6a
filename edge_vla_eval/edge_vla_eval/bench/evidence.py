"""Saves what is needed to debug a failed trial offline, and names the stage that failed."""

import contextlib
import shutil
import time
from typing import Any

import yaml

from edge_vla_agent.records.log import Grounding
from edge_vla_agent.records.record import Record
from edge_vla_agent.records.store import RecordStore
from edge_vla_common.errors import InputError
from edge_vla_common.types.scene import Scene
from edge_vla_eval.bench.attempt import Attempt
from edge_vla_eval.bench.diagnosis import Stage, diagnose
from edge_vla_eval.bench.record import Failure
from edge_vla_eval.harness.run_folder import RunFolder
from edge_vla_sim.evaluation.record import Moment, TrialRecord
from edge_vla_sim.worlds.body import Body
from edge_vla_sim.worlds.world_setup import WorldSetup

_RECORD_TIMEOUT_S = 5.0  # The agent stores a goal's record just after it sends the result.
_TRACK_STRIDE = 3  # Positions are kept ten times a second.


def explain_failure(attempt: Attempt, run: RunFolder, folder: str) -> Failure:
    """Write a failed trial's scene, truth and goal record into a folder of the run."""
    setup, truth, goal_id = attempt.draw.setup, attempt.truth, attempt.result.goal_id
    record = _await_record(attempt.testbed.records, goal_id) if goal_id else None
    scene = setup.scene.model_copy(update={"tasks": (attempt.task,), "camera": setup.camera})
    keys = scene.model_dump(mode="json", exclude_defaults=True)
    run.write_text(f"{folder}/scene.yaml", yaml.safe_dump(keys, sort_keys=False))
    if truth:
        run.write_json(f"{folder}/truth.json", _truth_json(setup, truth))
    if record:
        with run.writing():
            shutil.copytree(
                record.folder,
                run.path / folder / "records" / record.folder.name,
                dirs_exist_ok=True,
            )
    stage, reason = Stage.BREAKDOWN, attempt.breakdown
    if truth and attempt.verdict and not attempt.breakdown:
        # A record covers one goal, so in a dialogue it may begin after things were moved.
        seen = _first_grounded(record) if record and not attempt.task.follow_ups else None
        stage, reason = diagnose(attempt.task, setup, attempt.result, truth, attempt.verdict, seen)
    return Failure(cause=stage.value, reason=reason, folder=folder)


def _await_record(store: RecordStore, goal_id: str) -> Record | None:
    deadline = time.monotonic() + _RECORD_TIMEOUT_S
    while time.monotonic() < deadline:
        with contextlib.suppress(InputError):
            return store.find(goal_id)
        time.sleep(0.1)
    return None


def _first_grounded(record: Record) -> Scene | None:
    looks = (each.look for each in record.log.events if isinstance(each, Grounding))
    look = next(looks, None)
    return record.scene(look) if look is not None and record.has_frames(look) else None


def _truth_json(setup: WorldSetup, truth: TrialRecord) -> dict[str, Any]:
    def poses(moment: Moment) -> dict[str, Any]:
        return {name: _body_json(body) for name, body in moment.bodies.items()}

    def positions(moment: Moment) -> dict[str, Any]:
        names = (n for n, body in moment.bodies.items() if body is not truth.moments[0].bodies[n])
        centers_m = {name: moment.bodies[name].center_m.round(4).tolist() for name in names}
        tool_m = moment.tool_point_m.round(4).tolist()
        return {"time_s": round(moment.time_s, 3), "tool_m": tool_m, "centers_m": centers_m}

    return {
        "optical_to_base": setup.camera.optical_to_base.round(6).tolist(),
        "before": poses(truth.moments[0]),
        "after": poses(truth.moments[-1]),
        "contacts": sorted({(each.link, each.thing or "table") for each in truth.contacts}),
        "track": [positions(each) for each in truth.moments[::_TRACK_STRIDE]],
    }


def _body_json(body: Body) -> dict[str, Any]:
    fields: dict[str, Any] = {"size_m": body.size_m, "to_base": body.to_base.round(6).tolist()}
    if body.mesh:
        fields["mesh"] = str(body.mesh.file.path)
        fields["mesh_to_base"] = (body.to_base @ body.mesh.file_to_body).round(6).tolist()
    return fields
