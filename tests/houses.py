"""A small table such as a user might have."""

import numpy as np
import pandas as pd


def houses(rows=60):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "floor area": random.uniform(40, 200, rows).round(1),
            "rooms": random.integers(1, 7, rows),
            "town": random.choice(["Århus", "None", "Lyon, Sud"], rows),
            "garden": random.random(rows) < 0.5,
        }
    )
    noise = random.normal(0, 10_000, rows)
    return frame.assign(
        price=(2000 * frame["floor area"] + 80_000 * (frame.town == "None") + noise).round(2)
    )


def text(frame=None, **options):
    return (houses() if frame is None else frame).to_csv(
        index=False, lineterminator="\n", **options
    )


def with_cell(column, value, row=6):
    frame = houses().astype({column: object})
    frame.loc[row, column] = value
    return text(frame)
