"""The parts that a first run downloads, with their sizes. The README quotes these figures."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Download:
    """An environment, or a model's weights.

    Attributes:
        name: For an environment, its pins are ``requirements/NAME.conda.txt`` and ``NAME.pip.txt``.
        contents: What it holds, for messages.
        download_gb: How much is transferred.
        disk_gb: How much disk it takes once installed, the installers' caches included.
    """

    name: str
    contents: str
    download_gb: float
    disk_gb: float


APP = Download("app", "ROS 2, PyTorch and the planner", download_gb=1.26, disk_gb=5.6)
SIM = Download("sim", "Gazebo", download_gb=0.83, disk_gb=3.4)
PYTHON310 = Download("python310", "Python 3.10 for the tests", download_gb=0.3, disk_gb=1.5)
DEFAULT_MODEL = Download("embedded", "the embedded model", download_gb=1.54, disk_gb=1.6)


def describe_downloads(downloads: Sequence[Download]) -> str:
    """The total sizes, followed by each part's download size."""
    parts = "; ".join(f"{each.contents}, {each.download_gb:.1f} GB" for each in downloads)
    return (
        f"about {sum(each.download_gb for each in downloads):.1f} GB to download ({parts}) and "
        f"{sum(each.disk_gb for each in downloads):.0f} GB on disk"
    )
