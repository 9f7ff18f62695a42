"""Users' files and frames, down to typed columns and features."""
