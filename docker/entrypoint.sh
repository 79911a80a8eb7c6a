#!/usr/bin/env bash
# Runs a command with Humble, the pinned Python packages and the workspace sourced.
set -e
source /opt/venv/bin/activate
source /opt/edge-vla/install/setup.bash
export PATH="/opt/edge-vla:$PATH"
exec "$@"
