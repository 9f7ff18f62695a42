"""The benchmark: a method over a dataset's splits, scored and stored."""
