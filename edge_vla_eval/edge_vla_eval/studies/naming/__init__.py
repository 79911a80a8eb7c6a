"""Fits the weights with which the embedded model scores names."""
