"""Measures how a prompt's wording affects a policy, and how much rewording recovers."""
