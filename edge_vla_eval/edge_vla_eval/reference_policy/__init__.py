"""A small stand-in for a learned policy, served over openpi's protocol. It is no VLA.

It sees only what an observation carries, and shares neither the parser nor the grounder.
"""
