"""Implements ``edge-vla mcp``, which offers the skills as Model Context Protocol tools."""
