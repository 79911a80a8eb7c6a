from setuptools import find_packages, setup

PACKAGE = "edge_vla_skills"

setup(
    name=PACKAGE,
    version="0.1.0",
    license="Apache-2.0",
    packages=find_packages(exclude=["test"]),
    package_data={PACKAGE: ["py.typed", "policy/mappings/*.yaml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={
        "edge_vla.skills": [
            f"memory = {PACKAGE}.memory.skills",
            f"put_back_instructions = {PACKAGE}.memory.putting_back:INSTRUCTION_HANDLER",
            f"programs = {PACKAGE}.programs.skills",
            f"policy = {PACKAGE}.policy.skills",
            f"prompting = {PACKAGE}.policy.prompting.skills",
        ],
        "edge_vla.event_sinks": [f"memory = {PACKAGE}.memory.writer:open_sink"],
    },
)
