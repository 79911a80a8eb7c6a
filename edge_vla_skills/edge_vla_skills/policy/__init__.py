"""Learned policies behind openpi's websocket protocol: its codec, a client, and the rollout."""
