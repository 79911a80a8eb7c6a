"""How ``edge-vla`` finds the commands of other packages, and that it needs none of them."""

import subprocess
import sys

from edge_vla_tools.cli.commands import Needs
from edge_vla_tools.cli.main import build_parser

CORE = "edge_vla_tools.cli.commands"
COMMAND = """\
'''Count something.'''
from edge_vla_tools.cli.commands import Needs
def add_arguments(parser): parser.add_argument("--count", type=int)
def needs(arguments): return Needs(gazebo=True)
def run(arguments): return arguments.count
"""


def test_another_package_adds_a_command_and_an_action_of_memory(tmp_path, monkeypatch):
    package = tmp_path / "outside_commands"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "count.py").write_text(COMMAND)
    (package / "count_rows.py").write_text(COMMAND + "PARENT_COMMAND = 'memory'\n")
    monkeypatch.syspath_prepend(tmp_path)
    parser = build_parser([package.name, CORE])
    for words in (["count"], ["memory", "count-rows"]):
        arguments = parser.parse_args([*words, "--count", "7"])
        assert (arguments.run(arguments), arguments.needs(arguments)) == (7, Needs(gazebo=True))
    status = parser.parse_args(["memory", "status"])
    assert status.needs(status) == Needs()


def test_the_core_commands_run_without_the_evaluation_package_or_the_launcher():
    code = (
        "import sys; sys.modules.update(edge_vla_eval=None, edge_vla_launcher=None)\n"
        "from edge_vla_tools.cli.main import build_parser\n"
        f"arguments = build_parser([{CORE!r}]).parse_args(['model', 'serve', 'no-such-model'])\n"
        "import edge_vla_tools.cli.diagnosis\n"
        "print(arguments.run.__module__)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=600)
    assert done.stdout == f"{CORE}.model\n", done.stderr
