"""Rehearsal: runs a program in a private simulator that holds a replica of the perceived scene."""
