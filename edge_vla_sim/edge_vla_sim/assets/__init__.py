"""Textures and meshes for simulated objects, made on first use and cached."""
