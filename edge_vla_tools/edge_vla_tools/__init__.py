"""The edge-vla command."""
