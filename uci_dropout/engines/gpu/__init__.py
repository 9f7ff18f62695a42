"""The fused GPU engine: the torch engine with its inner loops replaced by Triton kernels."""
