"""The guide prints and draws what it shows, and its numbers are right.

To redraw its pictures, run its code in docs/images.
"""

import contextlib
import io
import re

import numpy as np
import pytest

BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
NUMBER = re.compile(r"\d+\.\d+")


@pytest.fixture(scope="module")
def page(repository):
    return (repository / "docs/guide.md").read_text("utf-8")


@pytest.fixture(scope="module")
def run(page, tmp_path_factory):
    """The names that the code leaves, the folder it ran in, and what each block printed beside what the page shows."""
    names, folder, outputs = {}, tmp_path_factory.mktemp("guide"), []
    with contextlib.chdir(folder):
        for code, shown in BLOCK.findall(page):
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(code, names)
            outputs.append((printed.getvalue(), shown))
    return names, folder, outputs


def test_each_block_prints_what_the_page_shows(run):
    assert len(run[2]) > 8
    for printed, shown in run[2]:
        assert printed == shown


def test_the_pictures_are_what_the_code_draws(run, repository):
    drawn, kept = (sorted(folder.glob("guide-*.svg")) for folder in (run[1], repository / "docs/images"))
    assert drawn and [path.name for path in drawn] == [path.name for path in kept]
    for new, old in zip(drawn, kept, strict=True):
        new, old = new.read_text("utf-8"), old.read_text("utf-8")
        # Trained weights differ a little between processors.
        assert NUMBER.sub("#", new) == NUMBER.sub("#", old)
        assert np.allclose(*(list(map(float, NUMBER.findall(svg))) for svg in (new, old)), atol=0.11)


def test_the_small_chains_give_the_values_of_listing_every_path(run):
    printed = "".join(output for output, _ in run[2])
    for expected in [
        "PN VV NN scores 2.1, probability 0.1173\nNN VV NN scores 1.6",
        "log Z 4.2428, P(参加 is VV) 0.4476, entropy 3.1806",
        "['PN VV NN', 'NN VV NN', 'NN NN VV']\nlog Z 2.7308, P(参加 is VV) 0.8550, entropy 0.9807",
        "[0 0 2 0 2 0] scores 51, log Z 51.2390\n[0 0 2 0 2 0] scores -69, log Z -68.7610",
    ]:
        assert expected in printed


def test_the_sacks_are_relearned(run):
    names = run[0]
    rows = sorted(names["learned"].emissions_[:, names["columns"]].tolist(), key=np.argmax)
    assert np.abs(rows - names["sacks"].emissions_).max() < 0.04


def test_label_bias_is_as_the_page_says(run, page):
    names = run[0]
    for name, least, most in [("memm", 0.28, 0.4), ("crf", 0.02, 0.06)]:
        model = names[name]
        error = 1 - model.score(names["X"][2000:], names["y"][2000:])
        assert least <= error <= most and f"| {name.upper()} | {error:.1%} |" in page
        chain, [marginals] = names["chain_of"](model, "rib"), model.predict_marginals([names["features"]("rib")])
        assert np.allclose(chain.marginals(), [[row[state] for state in "12345"] for row in marginals])
        assert (chain.edge_marginals() * names["steps"]).sum(axis=(1, 2)).min() > 0.999
