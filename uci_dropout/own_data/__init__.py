"""What `fit` and `predict` do with a user's table, and the model file between them."""
