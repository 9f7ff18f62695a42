"""Trained networks, and what they see of their inputs."""
