"""Training a user's own torch module, with any of the optimizers that the engines take."""
