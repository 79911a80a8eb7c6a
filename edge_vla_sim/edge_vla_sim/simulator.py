"""Run a scene in Gazebo until interrupted. The bridge, a separate program, connects it to ROS."""

import argparse
import contextlib
import queue
import re
import signal
import sys
import tempfile
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode, InputError
from edge_vla_description.errors import RobotProfileError
from edge_vla_description.profile import built_in_robots, load_robot_profile
from edge_vla_sim.commands import Command, Overrides, Reply
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.process import GazeboServer
from edge_vla_sim.gazebo.real_time_factor import RealTimeFactorControl
from edge_vla_sim.gazebo.relay import Relay
from edge_vla_sim.gazebo.robot import convert_robot
from edge_vla_sim.gazebo.scene_builder import SceneBuilder
from edge_vla_sim.gazebo.services import ServiceClient
from edge_vla_sim.gazebo.transport import GazeboNode, message
from edge_vla_sim.gazebo.world import WorldOptions, world_sdf
from edge_vla_sim.worlds.cell import CAMERA_SIZE_PX
from edge_vla_sim.worlds.scene_file import SHOWCASE, load_scene
from edge_vla_sim.worlds.world_setup import WorldSetup

_CHECK_PERIOD_S = 0.25
_REMEMBERED_COMMANDS = 1000  # Clients resend until they get a reply, so repeats must be recognised.


def simulate(setup: WorldSetup, robot: str, options: WorldOptions) -> None:
    """Start Gazebo, build the setup, and serve `SimulatorClient` commands until an exception."""
    profile = load_robot_profile(robot)
    if robot not in built_in_robots():
        robot = str(Path(robot).absolute())
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="edge-vla-")))
        world_file = folder / "world.sdf"
        world_file.write_text(world_sdf(options), encoding="utf-8")
        server = stack.enter_context(contextlib.closing(GazeboServer(world_file, options.gui)))
        services = stack.enter_context(contextlib.closing(ServiceClient(server.check)))
        converted = convert_robot(profile, folder)
        node = stack.enter_context(contextlib.closing(GazeboNode()))
        commands: queue.SimpleQueue[str] = queue.SimpleQueue()  # "" only wakes the loop.
        relay = Relay(node, options.real_time_factor, lambda: commands.put(""))
        speed = RealTimeFactorControl(services, options.real_time_factor)
        cameras = [topics.SENSOR, topics.SIDE_CAMERA] if options.video else [topics.SENSOR]
        scene_builder = SceneBuilder(
            node, services, relay, profile, converted, cameras, server.check
        )
        replies = node.advertise(topics.REPLY, "StringMsg")
        node.subscribe(topics.COMMAND, "StringMsg", lambda received: commands.put(received.data))
        scene_builder.build(setup)
        print("simulator ready", flush=True)
        state = Reply(id="", setup=setup, robot=robot, has_side_camera=options.video)
        answered: dict[str, Reply] = {}
        while True:
            server.check()
            speed.update(relay.is_moving, relay.overrides.real_time)
            try:
                command = Command.model_validate_json(commands.get(timeout=_CHECK_PERIOD_S))
            except (queue.Empty, ValidationError):
                continue
            if command.id not in answered:
                state = answered[command.id] = _execute(command, scene_builder, relay, state)
                if len(answered) > _REMEMBERED_COMMANDS:
                    del answered[next(iter(answered))]
            replies.publish(message("StringMsg", data=answered[command.id].model_dump_json()))


def _execute(command: Command, scene_builder: SceneBuilder, relay: Relay, before: Reply) -> Reply:
    outcome: dict[str, Any] = {"code": ErrorCode.OK, "message": ""}
    try:
        if command.build:
            relay.overrides, relay.withheld = Overrides(), 0
            scene_builder.build(command.build)
            outcome["setup"] = command.build
        if move := command.move:
            scene_builder.move(move.name, move.at_m, move.yaw_deg, move.on_z_m)
        if command.block:
            scene_builder.add_block(command.block)
        if command.overrides:
            relay.overrides = command.overrides
    except EdgeVlaError as error:
        outcome.update(code=error.code, message=error.message)
    return before.model_copy(update={"id": command.id, "withheld": relay.withheld, **outcome})


def _image_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([1-9]\d{1,3})x([1-9]\d{1,3})", text)
    if not match:
        raise argparse.ArgumentTypeError("give a width and a height, as in 1280x720")
    return int(match[1]), int(match[2])


def _real_time_factor(text: str) -> float:
    if not 0.01 <= float(text) <= 100:
        raise argparse.ArgumentTypeError("give a number from 0.01 to 100")
    return float(text)


def _interrupt(*_: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # A second signal must not interrupt the clean-up.
    raise KeyboardInterrupt


def main() -> int:
    parser = argparse.ArgumentParser(prog="simulator", description=__doc__)
    parser.add_argument("--scene", default=SHOWCASE, help="a built-in scene or a scene file")
    parser.add_argument("--robot", default="ur5", help="a built-in robot profile or its file")
    parser.add_argument("--gui", action="store_true", help="open Gazebo's window")
    parser.add_argument("--video", action="store_true", help="add the side camera")
    parser.add_argument("--real-time-factor", type=_real_time_factor, default=1.0, metavar="F")
    parser.add_argument("--camera-size", type=_image_size, default=CAMERA_SIZE_PX, metavar="WxH")
    words = sys.argv[1:]
    # launch_ros appends its own arguments to every program that it starts.
    arguments = parser.parse_args(
        words[: words.index("--ros-args")] if "--ros-args" in words else words
    )
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    options = WorldOptions(
        real_time_factor=arguments.real_time_factor,
        camera_size_px=arguments.camera_size,
        video=arguments.video,
        gui=arguments.gui,
    )
    try:
        simulate(WorldSetup(scene=load_scene(arguments.scene)), arguments.robot, options)
    except (EdgeVlaError, RobotProfileError) as error:
        print(f"simulator: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError | ConfigurationError | RobotProfileError) else 1
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
