"""Predictive distributions and the metrics that score them. Test labels meet nothing else."""
