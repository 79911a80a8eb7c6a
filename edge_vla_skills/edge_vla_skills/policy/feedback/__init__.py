"""Detects from the sensors whether a policy succeeds, and decides what to do when it fails."""
