"""This package beside a plain torch loop and compiled JAX, in one run. About 25 minutes.

It needs the [speed] extra and Linux. Name parts to run only those, and print instead of writing:
    python experiments/speed.py steps shapes
"""

import sys

from common import origin, write
from timings import calls, clock, commands, kernels

PARTS = {
    part.__name__: part
    for part in (
        *(kernels.steps, kernels.shapes, kernels.optimizers, kernels.sampling),
        *(commands.benchmarks, commands.fits, commands.others),
        *(calls.predictions, calls.reading, calls.growth),
    )
}
METHOD = (
    "Each figure is the best of a few runs, or one run if it takes over five seconds, on one core "
    "unless it says otherwise. The peers are in `experiments/timings/peers.py`. JAX trains one "
    "network or twelve at once, whichever is faster, and its compilation is not counted."
)


def main() -> None:
    made, sections = origin(), []
    with clock.on_cores(1):
        for name in sys.argv[1:] or PARTS:
            sections.append("\n\n".join([f"## {PARTS[name].__doc__}", *PARTS[name]()]))
            print(sections[-1], end="\n\n", flush=True)
    if not sys.argv[1:]:
        write("speed.md", "# Speed", f"{made} {METHOD}", *sections)


if __name__ == "__main__":
    main()
