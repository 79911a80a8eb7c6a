from setuptools import find_packages, setup

PACKAGE = "edge_vla_reasoning"

setup(
    name=PACKAGE,
    version="0.1.0",
    license="Apache-2.0",
    packages=find_packages(exclude=["test"]),
    # "models" is a link to the repository's folder of profiles.
    package_data={"": ["py.typed", "*.npz", "*.txt", "*.yaml", "*/*.txt", "models/*.yaml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
    ],
    extras_require={"test": ["pytest"]},
    entry_points={
        "console_scripts": ["reasoning = edge_vla_reasoning.node:main"],
        "edge_vla.interpreters": [
            "grammar = edge_vla_reasoning.interpreters.grammar.interpreter:GrammarInterpreter"
        ],
    },
)
