"""Run Gazebo's ``gz`` program, from the conda environment in ``EDGE_VLA_SIM_PREFIX`` or PATH."""

import os
import re
import shutil
import subprocess
import threading
from collections import deque
from pathlib import Path

from edge_vla_common.child_processes import start_child, stop_child
from edge_vla_common.errors import ConfigurationError, EdgeVlaError, ErrorCode
from edge_vla_sim.assets.cache import cache_folder
from edge_vla_sim.gazebo.loopback import confine_child

_CONDA_GZ_SCRIPT = (
    'for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done >/dev/null 2>&1;'
    'exec gz "$@"'
)
_PLUGIN_FAILURE = "Failed to load system plugin"
_CONVERSION_TIMEOUT_S = 120.0
_COLOR_CODE = re.compile(r"\x1b\[[\d;]*m")


def _gz_command(*arguments: str) -> tuple[list[str], dict[str, str]]:
    """Return the command line and the environment variables that run ``gz``."""
    environment = {"GZ_IP": "127.0.0.1", **os.environ}
    prefix = environment.get("EDGE_VLA_SIM_PREFIX")
    if not prefix:
        if shutil.which("gz") is None:
            raise ConfigurationError(
                "Gazebo's `gz` is not on PATH. Install gz-harmonic, or use the edge-vla command."
            )
        return ["gz", *arguments], environment
    if not Path(prefix, "bin", "gz").exists():
        raise ConfigurationError(
            f"EDGE_VLA_SIM_PREFIX is {prefix}, which holds no Gazebo. Correct or unset it."
        )
    for name in ("LD_LIBRARY_PATH", "PYTHONPATH", "GZ_CONFIG_PATH", "GZ_DESCRIPTOR_PATH"):
        environment.pop(name, None)
    environment["CONDA_PREFIX"] = prefix
    environment["PATH"] = f"{prefix}/bin:{environment.get('PATH', os.defpath)}"
    # The system's folders come first, so that a GPU is used if there is one.
    environment.setdefault(
        "__EGL_VENDOR_LIBRARY_DIRS",
        f"/etc/glvnd/egl_vendor.d:/usr/share/glvnd/egl_vendor.d:{prefix}/share/glvnd/egl_vendor.d",
    )
    return ["bash", "-c", _CONDA_GZ_SCRIPT, "gz", *arguments], environment


def require_gazebo() -> None:
    """Raise `ConfigurationError` if there is no ``gz`` to run."""
    _gz_command()


def urdf_to_sdf(urdf_file: Path) -> str:
    """Convert a URDF file with ``gz sdf``, and return the SDF document."""
    command, environment = _gz_command("sdf", "--print", str(urdf_file))
    environment["HOME"] = str(cache_folder("gazebo"))
    try:
        result = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=_CONVERSION_TIMEOUT_S
        )
    except subprocess.TimeoutExpired as error:
        raise ConfigurationError("`gz sdf` does not answer. Reinstall Gazebo.") from error
    if "<model" not in result.stdout:
        output = " ".join((result.stderr or result.stdout).split())[-400:]
        raise ConfigurationError(f"Gazebo cannot read the robot's URDF. It said: {output}")
    return result.stdout[result.stdout.index("<sdf") :]


class GazeboServer:
    """A headless Gazebo server that starts paused. With ``gui``, Gazebo's window opens too."""

    def __init__(self, world_file: Path, gui: bool) -> None:
        if gui and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise ConfigurationError("There is no display for Gazebo's window. Leave out --gui.")
        command, environment = _gz_command(
            "sim", "-s", "-v1", "--headless-rendering", str(world_file)
        )
        # Gazebo keeps logs and compiled shaders in the home folder.
        environment["HOME"] = str(cache_folder("gazebo"))
        self._server = start_child(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self._last_lines: deque[str] = deque(maxlen=6)
        self._plugin_failure = ""
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()
        self._window = None
        if gui:
            command, environment = _gz_command("sim", "-g", "-v1")
            self._window = start_child(command, env=environment, stdin=subprocess.DEVNULL)
        for child in filter(None, (self._server, self._window)):
            threading.Thread(target=confine_child, args=(child,), daemon=True).start()

    def check(self) -> None:
        """Raise if the server has exited, or has failed to load a plug-in such as the physics."""
        if self._plugin_failure:
            raise ConfigurationError(
                f"Gazebo is incomplete. It said: {self._plugin_failure} "
                "Reinstall Gazebo Harmonic (gz-sim 8)."
            )
        if (status := self._server.poll()) is not None:
            self._reader.join(1.0)
            output = " | ".join(self._last_lines) or "nothing"
            raise EdgeVlaError(
                ErrorCode.NOT_READY,
                f"Gazebo ended with status {status}. It said: {output}. Run `edge-vla doctor`.",
            )

    def close(self) -> None:
        for child in (self._window, self._server):
            if child is not None:
                stop_child(child)

    def _read_output(self) -> None:
        assert self._server.stdout is not None
        with self._server.stdout as output:
            for data in output:
                line = _COLOR_CODE.sub("", data.decode(errors="replace")).strip()
                if line:
                    self._last_lines.append(line[:300])
                if _PLUGIN_FAILURE in line:
                    self._plugin_failure = line[line.index(_PLUGIN_FAILURE) :]
