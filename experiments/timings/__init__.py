"""The parts of `speed.py`."""

import jax

from timings.clock import on_cores

# Importing BlackJAX would otherwise start JAX's threads, which would keep all the cores.
with on_cores(1):
    jax.devices()
