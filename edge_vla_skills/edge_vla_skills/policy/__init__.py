"""Runs learned policies that are served over openpi's websocket protocol."""
