"""Textures and meshes for simulated things, made on first use and cached."""
