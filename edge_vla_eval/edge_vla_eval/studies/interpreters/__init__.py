"""Scores an interpreter on labelled instructions."""
