import json
import random
from types import SimpleNamespace

import pytest

from chainfield import train

SELLERS = ["ООО Северный ветер", "АО Речной порт", "ЗАО Тихая гавань", "ООО Белая сова", "ИП Зелёный двор"]
GOODS = ["Бумага", "Скрепки", "Картридж", "Папка", "Доставка", "Конверты"]
TSV_HEADER = "level page_num block_num par_num line_num word_num left top width height conf text".split()  # noqa: SIM905


def line(text, x, y):
    return {"text": text, "bbox": [x, y, x + 10 * len(text), y + 16]}


def invoice(seed):
    """A made-up invoice. Its total also stands in the list where there is one item, and some have no order."""
    rng = random.Random(seed)
    prices = [rng.randrange(100, 99_999) for _ in range(rng.choice([1, 1, 2, 3]))]
    fields = {
        "seller": rng.choice(SELLERS),
        "date": f"{rng.randint(1, 28):02}.{rng.randint(1, 12):02}.2024",
        "total": f"{sum(prices) / 100:.2f}",
    }
    lines = [line(fields["seller"], 200, 20), line(f"Счёт №{seed} от {fields['date']}", 20, 60)]
    if seed % 3:
        fields["order"] = f"З-{rng.randrange(1000, 9999)}"
        lines.append(line(f"Заказ: {fields['order']}", 20, 85))
    for row, price in enumerate(prices):
        lines += [line(rng.choice(GOODS), 20, 130 + 25 * row), line(f"{price / 100:.2f}", 400, 130 + 25 * row)]
    y = 150 + 25 * len(prices)
    lines += [line("Итого", 20, y), line(f"руб{fields['total']}", 370, y + 2)]
    lines += [
        line("Внесено", 20, y + 25),
        line("5000.00", 400, y + 25),
        line(f"Оплатить до 15.0{seed % 9 + 1}.2025", 20, y + 60),
    ]
    rng.shuffle(lines)
    return {"id": str(seed), "lines": lines, "fields": fields}


def form(seed):
    """A made-up form whose words say nothing: only the column tells a key from a value. Values wrap."""
    rng, entities = random.Random(seed), []
    for row in range(5):
        for kind, x, rows in (("KEY", 20, 1), ("VALUE", 300, rng.choice([1, 2]))):
            places = [(x + 45 * n, 70 * row + 20 * down) for down in range(rows) for n in range(rng.randint(1, 3))]
            entities.append([(f"{'BI'[n > 0]}-{kind}", [x, y, x + 40, y + 16]) for n, (x, y) in enumerate(places)])
    rng.shuffle(entities)
    tags, boxes = map(list, zip(*(token for entity in entities for token in entity), strict=True))
    tokens = ["".join(rng.choices("abcdef", k=4)) for _ in tags]
    return {"tokens": tokens, "bboxes": boxes, "tags": tags, "width": 600, "height": 400}


def as_jsonl(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def as_tsv(record):
    """What Tesseract would write for the record's lines."""
    rows = [TSV_HEADER, [1, 1, 0, 0, 0, 0, 0, 0, 600, 400, -1, ""]]
    for number, line in enumerate(record["lines"], 1):
        x, y = line["bbox"][:2]
        for place, word in enumerate(line["text"].split(), 1):
            rows.append([5, 1, 1, 1, number, place, x, y, 10 * len(word), 16, 95, word])
            x += 10 * len(word) + 10
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture(scope="session")
def made():
    return SimpleNamespace(line=line, invoice=invoice, form=form, as_jsonl=as_jsonl, as_tsv=as_tsv)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Records of both shapes, and a model of each."""
    folder = tmp_path_factory.mktemp("fields")
    for name, make in (("invoices", invoice), ("forms", form)):
        (folder / f"{name}.jsonl").write_text(as_jsonl(map(make, range(30))), "utf-8")
        (folder / f"new-{name}.jsonl").write_text(as_jsonl(map(make, range(100, 112))), "utf-8")
        train(folder / f"{name}.jsonl", reading_order=name == "forms").save(folder / f"{name}.model")
    return folder
