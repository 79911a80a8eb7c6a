from setuptools import find_packages, setup

PACKAGE = "edge_vla_bringup"

setup(
    name=PACKAGE,
    version="0.1.0",
    license="Apache-2.0",
    packages=find_packages(exclude=["test"]),
    package_data={PACKAGE: ["py.typed", "config/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", ["launch/bringup.launch.py"]),
    ],
    entry_points={
        "console_scripts": [
            f"lifecycle_manager = {PACKAGE}.lifecycle_manager:main",
            f"plan_launch = {PACKAGE}.plan_launch:main",
        ]
    },
    extras_require={"test": ["pytest"]},
)
