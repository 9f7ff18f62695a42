"""Engines train and sample networks: torch on any device, and fused kernels for CPU and GPU."""
