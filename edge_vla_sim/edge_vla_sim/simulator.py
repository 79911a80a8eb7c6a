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
from edge_vla_common.terminal import printable
from edge_vla_description.profile import built_in_robots, load_robot_profile
from edge_vla_sim.commands import Command, Overrides, Reply
from edge_vla_sim.gazebo import topics
from edge_vla_sim.gazebo.process import GazeboServer
from edge_vla_sim.gazebo.relay import Relay
from edge_vla_sim.gazebo.robot import convert_robot
from edge_vla_sim.gazebo.scene_builder import SceneBuilder
from edge_vla_sim.gazebo.services import ServiceClient
from edge_vla_sim.gazebo.transport import GazeboNode, message
from edge_vla_sim.gazebo.world import PHYSICS_STEP_S, WorldOptions, world_sdf
from edge_vla_sim.worlds.cell import CAMERA_SIZE_PX
from edge_vla_sim.worlds.scene_file import SHOWCASE, load_scene
from edge_vla_sim.worlds.world_setup import WorldSetup

_CHECK_PERIOD_S = 0.25
_IDLE_REAL_TIME_FACTOR = 0.25
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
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
        robot_sdf = convert_robot(profile, folder)
        node = stack.enter_context(contextlib.closing(GazeboNode()))
        commands: queue.SimpleQueue[str] = queue.SimpleQueue()  # "" only wakes the loop.
        relay = Relay(node, options.real_time_factor, lambda: commands.put(""))
        cameras = [topics.SENSOR, topics.COARSE_SENSOR]
        if options.video:
            cameras.append(topics.SIDE_CAMERA)
        spawner = SceneBuilder(node, services, relay, profile, robot_sdf, cameras, server.check)
        replies = node.advertise(topics.REPLY, "StringMsg")
        node.subscribe(topics.COMMAND, "StringMsg", lambda received: commands.put(received.data))
        spawner.build(setup)
        print("simulator ready", flush=True)
        last_reply = Reply(id="", setup=setup, robot=robot, has_side_camera=options.video)
        replies_by_id: dict[str, Reply] = {}
        factor = options.real_time_factor

        def set_factor(wanted_factor: float) -> None:
            nonlocal factor
            if wanted_factor != factor:
                factor = wanted_factor
                # The request replaces every physics setting, so it must repeat the others.
                other_settings = {"max_step_size": PHYSICS_STEP_S, "gravity": {"z": -9.8}}
                services.call(
                    "set_physics", message("Physics", real_time_factor=factor, **other_settings)
                )

        while True:
            server.check()
            set_factor(_wanted_real_time_factor(options.real_time_factor, relay))
            try:
                command = Command.model_validate_json(commands.get(timeout=_CHECK_PERIOD_S))
            except (queue.Empty, ValidationError):
                continue
            if command.id not in replies_by_id:
                if command.build:  # The arm is idle while the scene settles, but the wait is not.
                    set_factor(options.real_time_factor)
                last_reply = replies_by_id[command.id] = _execute(
                    command, spawner, relay, last_reply
                )
                if len(replies_by_id) > _REMEMBERED_COMMANDS:
                    del replies_by_id[next(iter(replies_by_id))]
            replies.publish(message("StringMsg", data=replies_by_id[command.id].model_dump_json()))


def _wanted_real_time_factor(limit: float, relay: Relay) -> float:
    """Slow a faster-than-real-time simulation while the robot is idle, to free a CPU core."""
    if relay.overrides.real_time or limit <= 1:
        return min(limit, 1.0)
    return limit if relay.is_moving else _IDLE_REAL_TIME_FACTOR


def _execute(command: Command, spawner: SceneBuilder, relay: Relay, last_reply: Reply) -> Reply:
    outcome: dict[str, Any] = {"code": ErrorCode.OK, "message": "", "poses": {}}
    try:
        if command.build:
            relay.overrides, relay.withheld = Overrides(), 0
            poses = spawner.build(command.build)
            outcome["poses"] = {name: pose.tolist() for name, pose in poses.items()}
            outcome["setup"] = command.build
        if command.move:
            spawner.move(command.move)
        if command.block:
            spawner.add_block(command.block)
        if command.overrides:
            relay.overrides = command.overrides
    except EdgeVlaError as error:
        outcome.update(code=error.code, message=error.message)
    return last_reply.model_copy(update={"id": command.id, "withheld": relay.withheld, **outcome})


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
    for number in _STOP_SIGNALS:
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
    argv = sys.argv[1:]
    # launch_ros appends its own arguments to every process that it starts.
    args = parser.parse_args(argv[: argv.index("--ros-args")] if "--ros-args" in argv else argv)
    for number in _STOP_SIGNALS:
        signal.signal(number, _interrupt)
    options = WorldOptions(args.real_time_factor, args.camera_size, args.video, args.gui)
    try:
        simulate(WorldSetup(scene=load_scene(args.scene)), args.robot, options)
    except EdgeVlaError as error:
        print(printable(f"simulator: {error}"), file=sys.stderr)
        return 2 if isinstance(error, InputError | ConfigurationError) else 1
    except KeyboardInterrupt:
        pass
    return 0


if __name__ == "__main__":
    sys.exit(main())
