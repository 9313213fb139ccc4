"""A small random corpus of feature dicts, with every kind of value."""

import numpy as np

TIGHT = {"epsilon": 1e-8, "delta": 1e-11}


def corpus(sequences=60):
    rng = np.random.default_rng(0)
    X, y = [], []
    for _ in range(sequences):
        states = np.cumsum(rng.integers(0, 3, rng.integers(1, 9))) % 4
        y.append([f"L{state}" for state in states])
        X.append(
            [
                {
                    "word": f"w{3 * state + rng.integers(5)}",
                    "flag": bool(rng.random() < 0.2 * state),
                    "size": float(rng.random() + state / 3),
                    "near": {"tags": [f"t{rng.integers(30)}", "any"]},
                }
                for state in states
            ]
        )
    return X, y
