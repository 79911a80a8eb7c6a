from setuptools import find_packages, setup

PACKAGE = "edge_vla_perception"

setup(
    name=PACKAGE,
    version="0.1.0",
    license="Apache-2.0",
    packages=find_packages(exclude=["test"]),
    package_data={PACKAGE: ["py.typed"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={
        "console_scripts": ["perception = edge_vla_perception.node:main"],
        "edge_vla.segmenters": [
            "geometric = edge_vla_perception.segmentation.geometric:GeometricSegmenter",
            "sam = edge_vla_perception.segmentation.learned.segmenter:SamSegmenter",
        ],
        "edge_vla.scene_models": ["tracker = edge_vla_perception.tracking.tracker:Tracker"],
    },
)
