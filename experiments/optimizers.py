"""Adam against AdamS, AdamUCB, AdamCB and Adam on a cosine schedule, at equal budgets.

Each gets the protocol's grid at two learning rates: 25 fits per split. About three minutes on an
H100 and seventy on one core. Extra arguments go to `run`, such as `--device cuda`.
"""

import sys

from common import SMALL, command, origin, write

CONTENDERS = {
    "adam": [],
    "adams": ["--optimizer", "adams"],
    "adamucb": ["--optimizer", "adamucb"],
    "adamcb": ["--optimizer", "adamcb"],
    "cosine": ["--schedule", "cosine"],
}
STUDIES = {
    10: ("all", "Speed of convergence: all nine at --epochx 10"),
    100: (SMALL, "Final quality: the five small datasets at --epochx 100"),
}


def main() -> None:
    parts, everything = [], []
    for epochx, (datasets, title) in STUDIES.items():
        names = [f"{name}-{epochx}x" for name in CONTENDERS]
        for name, flags in zip(names, CONTENDERS.values(), strict=True):
            shared = "--dir", datasets, "--epochx", epochx, "--lr", "0.001,0.01", *sys.argv[1:]
            command("run", "--name", name, *shared, *flags)
        parts += [f"## {title}", command("report", *names, "--format", "markdown")]
        for name in names[1:]:
            parts.append(f"### {name} against {names[0]}")
            parts.append(command("compare", names[0], name, "--format", "markdown"))
        everything += names
    write("optimizers.md", "# Optimizers under the protocol", origin(*everything), *parts)


if __name__ == "__main__":
    main()
