"""Implements ``edge-vla chat``, which turns a conversation into skill calls."""
