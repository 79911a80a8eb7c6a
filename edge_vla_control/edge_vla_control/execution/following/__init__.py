"""Follows a policy's chunks of joint positions, behind the same guard as planned motion."""
