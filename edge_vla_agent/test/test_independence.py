"""The agent runs on a machine where `edge_vla_skills` is not installed."""

import subprocess
import sys
from pathlib import Path

# Makes the package unimportable, hides its entry points, imports the whole agent and runs a goal.
SCRIPT = """
import importlib, importlib.metadata as metadata, importlib.util, pkgutil, sys
sys.path.append(".")
sys.modules["edge_vla_skills"] = None
installed = metadata.entry_points
metadata.entry_points = lambda **query: metadata.EntryPoints(
    each
    for each in installed(**query)
    if each.module.startswith(("edge_vla_agent", "edge_vla_reasoning"))  # The toy reads with it.
)
import edge_vla_agent
if importlib.util.find_spec("rclpy"):
    for module in pkgutil.walk_packages(edge_vla_agent.__path__, "edge_vla_agent."):
        importlib.import_module(module.name)
from toy_agent import ToyAgent
from edge_vla_agent.event_stream import enabled_sinks
from edge_vla_agent.parameters import AgentParameters
from edge_vla_agent.records import RecordStore
toy = ToyAgent(sinks=enabled_sinks(AgentParameters()), programs={"max_calls": 5})
toy.call("execute_instruction", {"instruction": "put the cube on the mat"})
toy.agent.close()
outcomes = [each.log.result.outcome for each in RecordStore()]
print(outcomes, "recall" in toy.agent.registry, toy.warnings)
"""


def test_a_goal_is_done_and_recorded_without_the_skills_package(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_VLA_RECORDS", str(tmp_path))
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=Path(__file__).parent, capture_output=True, text=True
    )
    assert run.stdout.strip() == "['done'] False []", run.stderr
