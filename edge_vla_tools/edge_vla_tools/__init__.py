"""The tools that a user of a robot runs: the ``edge-vla`` command, chat, MCP and calibration."""
