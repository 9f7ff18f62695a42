"""Optimizers that run in Python, one step at a time: users' plug-ins and the swarm."""
