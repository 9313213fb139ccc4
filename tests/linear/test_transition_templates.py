"""CRF++'s B lines, from the template file to the saved model."""

import numpy as np
import pytest

from chainfield import load, train


def switches(seed, count):
    """The label flips at "flip" and stays at "keep": no weight on a single label can tell."""
    rng, sentences = np.random.default_rng(seed), []
    for flips in rng.integers(0, 2, (count, 6)):
        rows = [
            f"{'flip' if flip else 'keep'} {'XY'[total % 2]}\n"
            for flip, total in zip(flips, flips.cumsum(), strict=True)
        ]
        sentences.append("start X\n" + "".join(rows))
    return "\n".join(sentences)


@pytest.mark.parametrize(
    ("template", "learns"),
    [("U0:%x[0,0]\nB\n", False), ("U0:%x[0,0]\nB\nB1:%x[0,0]\n", True), ("B1:%x[-1,0]/%x[0,0]\n", True)],
)
def test_transitions_that_depend_on_the_word(template, learns, write, tmp_path):
    train(write("train.conll", switches(0, 80)), template=write("template", template)).save(tmp_path / "model")
    accuracy = load(tmp_path / "model").evaluate(write("test.conll", switches(1, 40))).accuracy
    assert accuracy == 1 if learns else accuracy < 0.9
