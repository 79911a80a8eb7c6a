"""Judging a policy from the sensors while it runs, and deciding what to do when it fails."""
