"""The real runner and manager over toy nodes that fail on request. As a program, a toy node."""

import dataclasses
import os
import subprocess
import sys
import time
from pathlib import Path

from pydantic import Field

from edge_vla_bringup.options import StackOptions
from edge_vla_bringup.runner import PortableStack
from edge_vla_common.config.parameters import Parameters
from edge_vla_common.errors import EdgeVlaError, ErrorCode

STUBBORN = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(600)"


class ToyParameters(Parameters):
    fault: str = Field(default="", description="What to do wrong.")
    text: str = Field(default="", description="Any text.")
    numbers: tuple[float, ...] = Field(default=(), description="Any numbers.")


class ToyStack(PortableStack):
    def __init__(self, folder, on_progress=None, **options):
        options = {"sim": False, "nodes": "perception,control", **options}
        super().__init__(StackOptions(**options), folder, on_progress)
        self._toy = {"PYTHONPATH": f"{Path(__file__).parent}:{os.environ.get('PYTHONPATH', '')}"}
        self._toy["TOY_FOLDER"] = str(folder)

    def _plan(self):
        return [
            dataclasses.replace(
                each, program="toy_stack", environment={**self._toy, "TOY_NAME": each.name}
            )
            if each.name in self._options.nodes
            else dataclasses.replace(each, environment=self._toy)
            for each in super()._plan()
        ]


def survivors(folder):
    """The processes of the toy stack in a folder."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if f"TOY_FOLDER={folder}".encode() in (entry / "environ").read_bytes().split(b"\0"):
                found.append(int(entry.name))
        except OSError:
            continue
    return found


def events(folder):
    return (folder / "events").read_text().splitlines()


def eventually(condition, limit_s=120):
    deadline = time.monotonic() + limit_s
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def main():
    from edge_vla_common.ros.managed_node import ManagedNode
    from edge_vla_common.ros.spinning import run_node

    name, folder = os.environ["TOY_NAME"], Path(os.environ["TOY_FOLDER"])

    def note(event):
        with (folder / "events").open("a") as file:
            file.write(f"{name} {event}\n")

    class Toy(ManagedNode):
        def load(self, parameters):
            (folder / f"{name}.json").write_text(parameters.model_dump_json())
            if parameters.fault == "refuse":
                raise EdgeVlaError(ErrorCode.MODEL_UNAVAILABLE, "No weights. Pull them.")
            if parameters.fault == "exit":
                print("Out of cheese.", flush=True)
                os._exit(3)
            subprocess.Popen([sys.executable, "-S", "-c", STUBBORN], start_new_session=True)

        def start(self):
            note("start")

        def halt(self):
            note("halt")

    run_node(lambda: Toy(name, ToyParameters))


if __name__ == "__main__":
    main()
