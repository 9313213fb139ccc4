"""The package as a user gets it: built, and installed outside the checkout."""

import os
import subprocess
import sys

# The dependencies come from this environment, so PyTorch and the peers are hidden by hand.
PROGRAM = """
import sys
sys.modules.update(dict.fromkeys(["torch", "pycrfsuite", "sklearn", "seqeval", "conllu"]))
import chainfield.cli
assert "installed" in chainfield.__file__, chainfield.__file__
chainfield.cli.main()
"""


def test_a_wheel_trains_scores_and_tags(repository, tmp_path):
    def run(*arguments, **options):
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, cwd=tmp_path, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    run("-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", "installed", repository)
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "installed")}
    corpus = repository / "examples/pos-ru.conll"
    run("-c", PROGRAM, "train", corpus, "-o", "ru.model", env=environment)
    assert "accuracy" in run("-c", PROGRAM, "eval", "ru.model", corpus, env=environment)
    assert "Три\tNUM" in run("-c", PROGRAM, "tag", "ru.model", input="Три дня лил дождь".encode(), env=environment)
