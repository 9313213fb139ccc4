import os
import subprocess
import sys

import pytest

SCRIPT = """
import os, pickle, signal, sys, torch
from dataclasses import replace
from chainfield import load

torch.set_num_threads(2)
tagger, text = load(sys.argv[1]), "the cat sat on a mat . " * 500
tags = tagger.tag(text).tags
if not os.fork():
    signal.alarm(60)
    os._exit(tagger.tag(text).tags != tags or next(iter(tagger.tag_all([text], threads=2))).tags != tags)
assert os.wait()[1] == 0 and torch.get_num_threads() == 2

# The meta device stands for a GPU: like one in a forked worker, it gives no answers.
tagger = replace(tagger, model=tagger.model.placed(torch.device("meta")))
assert tagger.model.gpu_copy.output.weight.is_meta
torch.accelerator.is_available = lambda: os._exit(2)
if not os.fork():
    signal.alarm(60)
    os._exit(any(own.tag(text).tags != tags for own in (tagger, pickle.loads(pickle.dumps(tagger)))))
assert os.wait()[1] == 0
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_worker_tags_after_its_parent_has(repository):
    model = repository / "tests/fixtures/format1-window.model"
    subprocess.run([sys.executable, "-c", SCRIPT, model], check=True, timeout=300)
