"""Generates ``docs/parameters.md`` from the nodes' parameter models."""

import json

from edge_vla_common.config.parameters import declarations
from edge_vla_tools.stack import NODE_PARAMETERS

_INTRODUCTION = """\
# Parameters

Give them in an ordinary ROS 2 parameter file, with `--params FILE` or `params_file:=FILE`:

```yaml
control:
  ros__parameters:
    speed_scale: 0.5
    planning: {clearance_m: 0.02}
```

A node reads its parameters when it is configured. To change one on a running node, deactivate it
and clean it up first. A name ends in its unit. This page is the output of
`./edge-vla run python -m edge_vla_tools.cli.parameter_reference`.
"""


def reference_page() -> str:
    lines = [_INTRODUCTION]
    for node, model in NODE_PARAMETERS.items():
        lines += [f"## {node}\n", "| Name | Default | Bounds | Meaning |", "|---|---|---|---|"]
        for each in declarations(model()):
            name, default = f"`{each.name}`", f"`{json.dumps(each.default)}`"
            cells = (name, default, each.bounds, each.description)
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference_page(), end="")
