"""Made-up trial records, for tests of storage and reporting."""

from edge_vla_eval.bench.record import RunSettings, TrialRecord

SETTINGS = RunSettings(
    suite="rt2-sim24",
    suite_digest="aaaaaaaaaaaa",
    seed=0,
    model="embedded",
    planner="roboplan",
    robot="ur5",
    parameters_digest="bbbbbbbbbbbb",
    pace="idle",
)
FALSE_DONE = {
    "success": False,
    "false_done": True,
    "wrong_move": True,
    "causes": [{"fault": "goal_not_met", "message": "The goal does not hold."}],
}


def record(**changes):
    fields = {
        **dict(SETTINGS),
        "scene": "mine",
        "task_index": 0,
        "task": "move it",
        "category": "Symbol",
        "condition": "baseline",
        "method": "edge-vla",
        "repeat": 1,
        "drawn": {},
        "rejected_draws": 0,
        "result": {"outcome": "done", "code": "OK", "message": "It is there."},
        "verdict": {"success": True, "false_done": False, "wrong_move": False},
        "timings": {"reasoning_s": 0.5, "motion_s": 5.0, "total_s": 6.0},
        "cycle_s": 6.0,
        "floor_s": 5.0,
        "setup_s": 1.0,
        "startup_s": 20.0,
        "hardware": {"cpu": "A processor", "cores": 2, "memory_gb": 8},
        "finished_at": "2025-01-01T00:00:00+00:00",
    }
    return TrialRecord.model_validate(fields | changes)


def write_run(folder, records):
    folder.mkdir(exist_ok=True)
    lines = "".join(each.model_dump_json() + "\n" for each in records)
    (folder / "trials.jsonl").write_text(lines, encoding="utf-8")
    return folder
