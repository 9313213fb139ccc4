from xml.etree import ElementTree

import numpy as np
import pytest

from chainfield import Chain
from chainfield.errors import InputError
from chainfield.report import lattice_svg

EMISSIONS = [[0.5, 0, 0.1], [0, 0.3, 0.2], [0, 0.2, 0.4]]
TRANSITIONS = [[[0, 0.3, 0], [0.2, 0, 0.5], [0, 0.2, 0.1]], [[0, 0.3, 0], [0.1, 0, 0.6], [0, 0.2, 0]]]


def read_picture(svg):
    """What a reader sees in each panel: tokens from left to right, printed marginals, and the ringed labels."""
    panels = []
    for panel in ElementTree.fromstring(svg.encode()).findall("{*}g"):
        tokens = {float(text.get("x")): text.text for text in panel.findall("{*}text[@class='token']")}
        labels = {float(text.get("y")) - 4.5: text.text for text in panel.findall("{*}text[@class='label']")}
        printed = {
            (tokens[float(text.get("x"))], labels[float(text.get("y")) - 4]): text.text
            for text in panel.findall("{*}g[@class='nodes']/{*}text")
        }
        ringed = {
            tokens[float(ring.get("x")) + 22]: labels[float(ring.get("y")) + 11]
            for ring in panel.findall("{*}g[@class='best']/{*}rect")
        }
        panels.append(([tokens[x] for x in sorted(tokens)], printed, ringed))
    return panels


def test_it_shows_the_marginals_and_the_best_path():
    svg = lattice_svg(Chain(EMISSIONS, TRANSITIONS), ["我", "参加", "面试"], ["PN", "VV", "NN"])
    [(tokens, printed, ringed)] = read_picture(svg)
    assert tokens == ["我", "参加", "面试"]
    assert len(printed) == 9 and printed["参加", "VV"] == "45%"
    assert ringed == {"我": "PN", "参加": "VV", "面试": "NN"}


def test_a_long_sentence_with_many_labels_wraps_and_keeps_its_whole_path():
    generator = np.random.default_rng(0)
    chain = Chain(4 * generator.normal(size=(60, 300)), generator.normal(size=(300, 300)))
    svg = lattice_svg(chain, [f"w{t}" for t in range(60)], [f"L{k}" for k in range(300)])
    ringed = {token: label for _, _, rings in read_picture(svg) for token, label in rings.items()}
    assert ringed == {f"w{t}": f"L{k}" for t, k in enumerate(chain.viterbi()[0])}
    picture = ElementTree.fromstring(svg)
    assert len(picture.findall(".//{*}g[@class='best']/{*}path")) == 59
    assert int(picture.get("width")) <= 1060 and int(picture.get("height")) < 4000


def test_right_to_left_text_runs_from_the_right():
    words = ["אני", "אוהב", "קפה"]
    [(tokens, _, _)] = read_picture(lattice_svg(Chain(EMISSIONS, TRANSITIONS), words, "abc"))
    assert tokens == words[::-1]


def test_markup_and_control_characters_stay_text():
    svg = lattice_svg(Chain(EMISSIONS, TRANSITIONS), ["</svg>", "a\0\x1b\ud800\uffff", " "], ["<b>", "&amp;", "]]>\f"])
    [(_, _, ringed)] = read_picture(svg)
    assert ringed == {"</svg>": "<b>", "a␀␛\ufffd\ufffd": "&amp;", "␣": "]]>␌"}


@pytest.mark.parametrize("length", [0, 1])
def test_chains_with_no_links(length):
    panels = read_picture(lattice_svg(Chain(np.zeros((length, 2)), np.zeros((2, 2))), ["a"] * length, ["X", "Y"]))
    assert [printed for _, printed, _ in panels] == [{("a", "X"): "50%", ("a", "Y"): "50%"}] * length


def test_names_must_fit_the_chain():
    with pytest.raises(InputError, match="3 tokens and 3 labels"):
        lattice_svg(Chain(EMISSIONS, TRANSITIONS), ["a", "b"], ["X", "Y", "Z"])
