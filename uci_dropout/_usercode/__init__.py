"""Loading, digesting and running users' code."""
