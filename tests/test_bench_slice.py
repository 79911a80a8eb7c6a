"""A small slice of the benchmark through the real command: killed, resumed, and a node's crash."""

import json
import os
import signal
import subprocess

from simulated_cell import EDGE_VLA, LIMIT_S, Family, edge_vla, eventually


def test_a_run_survives_a_crash_and_a_kill(tmp_path):
    family = Family()
    words = ["bench", "glyphs", "--only", "to X$", "--repeats", "1", "--out", str(tmp_path)]
    words += ["--condition", "baseline", "--condition", "tilt", "--seed", "2"]
    words += ["--method", "edge-vla", "--method", "single-shot"]
    trials = tmp_path / "trials.jsonl"

    def has_finished(count):
        assert first.poll() is None
        return trials.exists() and trials.read_bytes().count(b"\n") >= count

    first = subprocess.Popen([*EDGE_VLA, *words], env=family.environment)
    try:
        assert eventually(lambda: has_finished(2), LIMIT_S)
        control = "edge_vla_control.node"
        (pid,) = (pid for pid, command in family.members().items() if control in command[:5])
        os.kill(pid, signal.SIGKILL)
        assert eventually(lambda: has_finished(3), LIMIT_S)
        assert eventually((tmp_path / "logs" / "2" / "control.log").exists, LIMIT_S)
    finally:
        first.kill()
        first.wait(LIMIT_S)
    assert eventually(lambda: not family.members())
    finished = trials.read_bytes()
    trials.write_bytes(finished + finished[:100])

    resumed = edge_vla(*words, env=family.environment)

    assert resumed.returncode == 0, resumed.stderr
    assert not family.members()
    assert trials.read_bytes().startswith(finished)
    ours, baseline, crashed, tilted = map(json.loads, trials.read_text().splitlines())
    for trial in (ours, baseline):
        assert trial["verdict"]["success"], trial
        assert trial["cycle_s"] > trial["timings"]["motion_s"] > 0.5 * trial["floor_s"]
    assert [each["goals_since_start"] for each in (ours, baseline)] == [1, 1]
    assert ours["memory_mb"]["reasoning"] > ours["memory_mb"]["agent"] > 10
    assert crashed["verdict"]["causes"][0]["fault"] == "breakdown"
    assert "control" in crashed["verdict"]["causes"][0]["message"]
    assert abs(tilted["drawn"]["camera"]["pitch_deg"]) > 3
    assert tilted["verdict"]["false_done"]
    assert all((tmp_path / tilted["pictures"][name]).exists() for name in ("before", "after"))
    results = json.loads((tmp_path / "summary.json").read_text())["results"]
    assert [(e["condition"], e["method"], e["trials"], e["successes"]) for e in results] == [
        ("baseline", "edge-vla", 1, 1),
        ("baseline", "single-shot", 1, 1),
        ("tilt", "edge-vla", 1, 0),
        ("tilt", "single-shot", 1, 0),
    ]
    assert "data:image/jpeg" in (tmp_path / "report.html").read_text()
