"""The parts of speed.py. Each returns its section of results/speed.md."""
