"""The work of ``edge-vla memory``: using a memory without a stack, and measuring it."""

from pathlib import Path

QUESTIONS_FILE = Path(__file__).with_name("questions.yaml")
