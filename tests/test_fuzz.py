import json
import subprocess
import sys


def test_changed_files_give_a_result_or_our_own_error(repository):
    done = subprocess.run(
        [sys.executable, repository / "tests/fuzzing.py", "30"], capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    outcomes = json.loads(done.stdout)
    assert outcomes["results"] > 100 and outcomes["refusals"] > 100
