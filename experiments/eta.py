"""Do AdamS, AdamUCB and AdamCB help once their eta is searched? Five minutes on two cores."""

from common import RESULTS, command, origin, write

SMALLEST = "boston,concrete,energy,yacht"
FAMILY = ("adams", "adamucb", "adamcb")
ETAS = "1e-5,1e-4,1e-3,1e-2,1e-1,1"
SHARED = (
    "--dir",
    SMALLEST,
    "--search",
    "paper",
    "--lr",
    "0.001,0.01",
    "--samples",
    1000,
    "--track",
)


def main() -> None:
    parts = []
    for epochx in (10, 100):
        names = {optimizer: f"{optimizer}-e{epochx}" for optimizer in ("adam", *FAMILY)}
        for optimizer, name in names.items():
            etas = ("--optimizer-arg", f"eta={ETAS}") if optimizer in FAMILY else ()
            words = "--epochx", epochx, "--optimizer", optimizer, *etas, "--name", name
            command("run", *SHARED, *words, "--device", "cpu")
        parts += [
            f"## At --epochx {epochx}",
            command("report", *names.values(), "--format", "markdown"),
        ]
        for optimizer in FAMILY:
            paired = command("compare", names["adam"], names[optimizer], "--format", "markdown")
            parts += [f"### {optimizer} against Adam", paired.partition("\n\n")[0]]
    plots = command("plot", *names.values(), "--kind", "track", "--output", RESULTS)
    write(
        "eta.md",
        "# AdamS, AdamUCB and AdamCB with eta searched",
        origin(),
        "Dropout and tau are fixed at the recorded settings, for all optimizers alike. Each split "
        "chooses the rate, and for the three also eta, so they get more fits than Adam. "
        "Differences are theirs minus Adam's, by Nadeau and Bengio's test with Holm's correction.",
        *parts,
        f"![Scores during training]({RESULTS.joinpath(plots).name})",
    )


if __name__ == "__main__":
    main()
