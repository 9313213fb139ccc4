import json

from chainfield import train
from chainfield.data import formats
from chainfield.report import explain_html


def test_a_scan_is_explained_in_the_order_that_the_model_reads_it(write):
    def record(order):
        columns = {
            "tokens": ["Name", "Ada", "Date", "May"],
            "tags": ["KEY", "NAME", "KEY", "DATE"],
            "bboxes": [[0, 0, 40, 10], [45, 0, 80, 10], [0, 30, 40, 40], [45, 30, 80, 40]],
        }
        return json.dumps({name: [values[n] for n in order] for name, values in columns.items()}) + "\n"

    tagger = train(write("train.jsonl", record(range(4)) * 3), reading_order=True)
    in_order, shuffled = (
        explain_html(tagger, formats.read(write("a.jsonl", record(order)), None, formats.ReadRequest(labelled=False)))
        for order in ([0, 1, 2, 3], [3, 0, 2, 1])
    )
    assert shuffled == in_order
