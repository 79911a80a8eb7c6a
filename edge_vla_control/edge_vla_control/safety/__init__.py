"""The checks that can reject or halt a motion."""
