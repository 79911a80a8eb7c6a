"""Benchmarks of the agent's memory: recall accuracy and search time."""

from pathlib import Path

QUESTIONS_FILE = Path(__file__).with_name("questions.yaml")
