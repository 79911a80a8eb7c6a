"""Rigid transforms."""
