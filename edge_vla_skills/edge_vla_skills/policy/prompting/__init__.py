"""Learns which prompts a policy follows, and rewords instructions to suit it."""
