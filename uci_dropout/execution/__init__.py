"""Workers, the jobs that they run, progress, and prediction in blocks."""
