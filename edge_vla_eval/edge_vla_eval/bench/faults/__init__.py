"""Injecting faults into trials, and scoring what the stack made of them."""
