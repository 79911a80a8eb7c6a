"""Presents an interpreter's `TaskSpec` for ``edge-vla parse``, as public JSON and as text."""
