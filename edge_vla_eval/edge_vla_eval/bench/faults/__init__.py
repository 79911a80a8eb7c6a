"""Injects faults into benchmark trials, and scores how the stack handles them."""
