"""What every layer shares: files, digests, seeds and threads."""
