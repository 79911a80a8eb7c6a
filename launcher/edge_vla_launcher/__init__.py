"""Provisions the portable runtime and enters it. It runs on a bare Python: no dependencies."""
