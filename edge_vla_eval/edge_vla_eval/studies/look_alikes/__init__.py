"""Measures needless questions and missed look-alikes in the grounding of names."""
