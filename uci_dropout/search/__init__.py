"""The inner search that every method shares. It knows no method."""
