"""A small stand-in for a learned policy, served over openpi's websocket protocol.

It is not a VLA: it chooses objects by SigLIP2 similarity and scripts its motion. It uses only what
an observation carries, and shares neither the stack's parser nor its grounder.
"""
