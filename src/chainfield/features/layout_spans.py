"""The features of a model that tags every token of a scan."""

import numpy as np

from chainfield.features.layout_clues import NOWHERE, Clues, Geometry, Runs, at, binned, outline_of

_JOIN_GAP = 1.2


def span_clues(g: Geometry) -> Clues:
    clues, tokens = Clues(), g.tokens
    earlier, later = np.where(g.new_page, NOWHERE, tokens - 1), np.where(np.roll(g.new_page, -1), NOWHERE, tokens + 1)
    word = g.view(value.strip(".,:;()") or value for value in g.values)
    outline, tail = g.view(map(outline_of, g.values)), g.view(shape[-1:] for shape in g.shapes)
    clues.add("bias", np.zeros_like(tokens))
    clues.add("word", word)
    clues.add("shape", g.view(shape[:8] for shape in g.shapes))
    clues.add("length", g.view(str(min(len(value), 10)) for value in g.values), outline)
    for size in (2, 3, 4):
        clues.add(f"prefix{size}", g.view(value[:size] for value in g.values))
        clues.add(f"suffix{size}", g.view(value[-size:] for value in g.values))
    for name, other in {"-1": earlier, "+1": later, "before": g.before, "after": g.after}.items():
        clues.add(f"word {name}", at(word, other))
        clues.add(f"outline {name}", at(outline, other))
        clues.add(f"outlines {name}", outline, at(outline, other))

    # How the pen moves from the token before: along the row, to the next line, or somewhere else.
    drop = ((g.top + g.bottom) - (g.top + g.bottom)[earlier]) / 2 / g.unit
    level = (np.abs(drop) < 0.6) & (earlier != NOWHERE)
    gap = g.distance(earlier, tokens)
    joined = level & (gap < _JOIN_GAP)
    runs = Runs(tokens, ~joined, g.words)
    indent = (g.left - g.left[runs.first[earlier]]) / g.unit
    fall = binned(drop, -3, -0.6, 0.6, 1.3, 1.8, 2.5, 4)
    move = np.where(
        level, binned(gap, 0.15, 0.35, 0.55, 0.8, 1.2, 2, 4, 10), 10 + 5 * fall + binned(indent, -5, -0.7, 0.7, 5)
    )
    move[earlier == NOWHERE] = 99
    kind = np.where(level, binned(gap, 0.7, _JOIN_GAP, 4), 4 + ((drop > 0) & (drop < 2) & (gap < 30)))
    growth = binned(np.log(g.height / g.height[earlier]), -0.35, -0.15, 0.15, 0.35)
    pitch = (g.right - g.left + 1e-6) / np.array([max(len(value), 1) for value in g.values])[g.codes] / g.unit
    run_size = binned(runs.size, 2, 3, 4, 6, 9)
    for name, own in {"in": tokens, "out": later}.items():
        previous = earlier if name == "in" else tokens
        clues.add(f"move {name}", at(move, own))
        clues.add(f"move tail {name}", at(kind, own), at(tail, previous))
        clues.add(f"move word {name}", at(kind, own), word)
        clues.add(f"move growth {name}", at(kind, own), at(growth, own))
        beside = at(g.before, own) == previous, at(g.before, own) == NOWHERE, at(g.after, previous) == NOWHERE
        clues.add(f"move beside {name}", at(kind, own), *beside)
        clues.add(f"move runs {name}", at(kind, own), at(run_size, previous), at(run_size, own))
    clues.add("moves", kind, at(kind, later))
    clues.add("moves outline", kind, at(kind, later), outline)

    clues.add("x", binned(g.x, *np.linspace(0.05, 0.95, 10)))
    clues.add("y", binned(g.y, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95))
    clues.add("place", binned(g.x[runs.first], 0.1, 0.3, 0.5, 0.75), binned(g.y, 0.08, 0.2, 0.5, 0.9))
    clues.add(
        "centre",
        binned(np.abs(g.x[runs.first] + g.x_end[runs.last] - 1), 0.08, 0.2),
        binned(g.y, 0.1, 0.25),
        g.rows.size == runs.size,
    )
    clues.add("height", binned(g.height / g.unit, 0.7, 0.85, 0.95, 1.05, 1.2, 1.5, 2, 3))
    clues.add("pitch", binned(pitch, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.1))
    clues.add("run place", np.minimum(runs.place, 3), np.minimum(runs.size - runs.place, 4))
    clues.add("run size", run_size, tail[runs.last])
    clues.add("run first", word[runs.first])
    clues.add("run last", word[runs.last])
    clues.add("run text", runs.each(runs.letters))
    clues.add("run outline", runs.each(outline_of(text)[:6] for text in runs.texts))
    for slot in runs.bag(4):
        clues.add("run word", slot, where=slot != 0)
    colons = np.cumsum(np.array([value.endswith(":") for value in g.values])[g.codes])
    own_colon = np.diff(colons, prepend=0)
    colon_before = colons - own_colon > (colons - own_colon)[runs.first]
    clues.add("colons", colon_before, colons[runs.last] > colons - own_colon, run_size)

    above, below = g.nearest(-1), g.nearest(1)
    sides = {"left": g.before[runs.first], "right": g.after[runs.last], "above": above, "below": below}
    for name, other in sides.items():
        if name in ("left", "right"):
            space = binned(g.distance(other, runs.first if name == "left" else runs.last), 1.2, 3, 8, 20)
        else:
            space = binned(np.abs(g.top - g.top[other]) / g.unit, 1.4, 2, 3, 5)
            aligned = np.abs(g.left[runs.first] - g.left[runs.first[other]]) < 0.7 * g.unit
            clues.add(f"{name} aligned", at(tail[runs.last], other), aligned, tail[runs.last])
            clues.add(f"{name} outlines", at(outline, other), outline)
        space[other == NOWHERE] = 9
        clues.add(f"{name} word", at(word, other))
        clues.add(f"{name} tail", at(tail[runs.last], other), space)
        clues.add(f"{name} tails", at(tail[runs.last], other), tail[runs.last])
        clues.add(f"{name} size", at(run_size, other), run_size)
    clues.add("sides", *(other == NOWHERE for other in sides.values()))
    return clues
