from setuptools import find_packages, setup

PACKAGE = "edge_vla_sim"

setup(
    name=PACKAGE,
    version="0.1.0",
    license="Apache-2.0",
    packages=find_packages(exclude=["test"]),
    package_data={
        PACKAGE: [
            "py.typed",
            "*.yaml",
            "household/*.yaml",
            "household/*.sha256",
            "scenes/*.yaml",
            "scenes/*/*.yaml",
        ]
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={
        "console_scripts": [f"{name} = {PACKAGE}.{name}:main" for name in ("simulator", "bridge")]
    },
)
