import pytest

from chainfield.features.derived.phrases import read_phrases
from chainfield.native.fingerprints import fingerprint_strings


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "Zu\u0308rich\tcity\nAcme, Inc\torg\n"),
        ("list.tsv", '"Zürich"\t"city"\t400000\n"Acme, Inc"\t"org"\n'),
        ("list.CSV", 'Places\nZürich,city\n\n"Acme, Inc",org\n'),
        ("list.txt", ' "Zürich"\tcity\t\n\t"Acme, Inc"\t"org" \n'),
        ("list.csv", 'Zürich,city\t\n,per\n "Acme, Inc","org" \n'),
        ("list.csv", "Zürich;city\r\nAcme, Inc;org\r\n"),
    ],
)
def test_lists_as_people_save_them(write, name, text):
    table = read_phrases(write(name, text), None).table
    rows, kinds = table.keys.find(fingerprint_strings(["zürich", "acme,inc"])[:, 0].copy()), table.fields["kind"]
    assert [kinds.values[code] for code in kinds.codes[rows]] == ["city", "org"]
