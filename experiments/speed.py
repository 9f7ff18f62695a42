"""This package beside a plain torch loop and compiled JAX, side by side. About 35 minutes.

It needs Linux, the [speed] extra, and a checkout of 0.1.1 in UCI_DROPOUT_EARLIER.
Name parts to renew only their sections:
    python experiments/speed.py steps shapes
"""

import sys

from common import RESULTS, origin, write
from timings import baselines, calls, clock, commands, contests, earlier, kernels

PARTS = {
    part.__name__: part
    for part in (
        *(kernels.steps, kernels.shapes, kernels.optimizers, kernels.sampling),
        *(baselines.baselines, earlier.earlier),
        *(commands.benchmarks, commands.cores, commands.fits, commands.others),
        *(calls.predictions, calls.reading, calls.growth, contests.contests),
    )
}
METHOD = (
    "Each figure is the best of a few runs, or one run if it takes over five seconds, on one core "
    "unless it says otherwise. The peers are in `experiments/timings/peers.py`. Tuned JAX draws "
    "masks from a counter hash, trains one network or twelve at once, whichever is faster, and its "
    "compilation is not counted. Sections can come from different machines: compare within a row."
)


def main() -> None:
    names, made = sys.argv[1:], origin()
    page = (RESULTS / "speed.md").read_text("utf-8").strip() if names else ""
    sections = {text.partition("\n")[0]: text for text in page.split("\n\n## ")[1:]}
    with clock.on_cores(1):
        for part in [PARTS[name] for name in names or PARTS]:
            sections[part.__doc__] = "\n\n".join([part.__doc__, made, *part()])
            print(sections[part.__doc__], end="\n\n", flush=True)
    ordered = [
        f"## {sections[part.__doc__]}" for part in PARTS.values() if part.__doc__ in sections
    ]
    write("speed.md", "# Speed", METHOD, *ordered)


if __name__ == "__main__":
    main()
