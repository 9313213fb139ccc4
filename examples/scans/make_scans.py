"""Draw made-up invoices as scans, with a table of their values. Needs Pillow and the DejaVu fonts.

    python examples/scans/make_scans.py ru FOLDER

FOLDER gets scans/ and values.csv to train on, and new/ with new.csv to try the model on.
"""

import argparse
import csv
import random
from pathlib import Path

from PIL import Image, ImageDraw, ImageFilter, ImageFont

WORDS = {
    "en": {
        "title": ["Invoice No.", "Invoice", "Bill No."],
        "date": ["Date:", "Issued:"],
        "due": "Pay by:",
        "seller": ["Seller:", "Supplier:"],
        "buyer": "Buyer:",
        "tax": "Tax",
        "total": ["Total", "Total due"],
        "company": "{} {} Ltd",
        "kinds": ["Northern", "Green", "Silver", "Coastal", "Bright", "Central", "Rapid"],
        "things": ["Harbour", "Garden", "Bridge", "Paper", "Timber", "Orchard", "Lantern"],
        "goods": ["Copy paper", "Desk lamp", "Delivery", "Printer ink", "Folders", "Repairs"],
        "point": ".",
    },
    "ru": {
        "title": ["Счёт №", "Накладная №", "Заказ №"],
        "date": ["Дата:", "Выставлен:"],
        "due": "Оплатить до:",
        "seller": ["Продавец:", "Поставщик:"],
        "buyer": "Покупатель:",
        "tax": "Налог",
        "total": ["Итого", "Всего к оплате"],
        "company": "Фирма {} {}",
        "kinds": ["Северный", "Новый", "Белый", "Речной", "Тихий", "Горный", "Южный"],
        "things": ["ветер", "берег", "мост", "сад", "город", "маяк", "край"],
        "goods": ["Бумага", "Лампа", "Доставка", "Чернила", "Папки", "Ремонт"],
        "point": ",",
    },
}


def invoice(words, chance):
    """Rows, each a left and a right text, and the values that someone would type from them."""

    def company():
        return words["company"].format(chance.choice(words["kinds"]), chance.choice(words["things"]))

    def money(cents):
        return f"{cents // 100}{words['point']}{cents % 100:02}"

    prices = {name: chance.randrange(500, 90_000) for name in chance.sample(words["goods"], chance.randint(1, 3))}
    tax, day, month = sum(prices.values()) // 5, chance.randint(1, 28), chance.randint(1, 11)
    values = {
        "number": str(chance.randrange(100, 10_000)),
        "date": f"{day:02}.{month:02}.2025",
        "seller": company(),
        "total": money(sum(prices.values()) + tax),
    }
    parties = [f"{chance.choice(words['seller'])} {values['seller']}", f"{words['buyer']} {company()}"]
    chance.shuffle(parties)
    rows = [
        (f"{chance.choice(words['title'])} {values['number']}", f"{chance.choice(words['date'])} {values['date']}"),
        *((party, "") for party in parties),
        ("", ""),
        *((name, money(cents)) for name, cents in prices.items()),
        (words["tax"], money(tax)),
        (chance.choice(words["total"]), values["total"]),
        (f"{words['due']} {day:02}.{month + 1:02}.2025", ""),
    ]
    return rows, values


def scan(rows, chance):
    """Tilted and blurred a little, as if by a scanner."""
    font = ImageFont.truetype(chance.choice(["DejaVuSans.ttf", "DejaVuSerif.ttf"]), chance.randint(24, 27))
    page = Image.new("L", (860, 560), 250)
    pen, margin = ImageDraw.Draw(page), chance.randint(30, 60)
    for number, (left, right) in enumerate(rows):
        pen.text((margin, margin + 46 * number), left, 30, font)
        pen.text((page.width - margin, margin + 46 * number), right, 30, font, "ra")
    tilted = page.rotate(chance.uniform(-0.6, 0.6), Image.Resampling.BICUBIC, fillcolor=250)
    return tilted.filter(ImageFilter.GaussianBlur(0.5))


def make(language, folder, old_count, new_count):
    chance = random.Random(0)
    for part, table, count in (("scans", "values.csv", old_count), ("new", "new.csv", new_count)):
        (folder / part).mkdir(parents=True)
        with open(folder / table, "x", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, ["file", "number", "date", "seller", "total"])
            writer.writeheader()
            for number in range(count):
                rows, values = invoice(WORDS[language], chance)
                name = f"{number + 1:02}.{('png', 'jpg', 'tif', 'pdf')[number % 4]}"
                scan(rows, chance).save(folder / part / name, resolution=300)
                writer.writerow({"file": name, **values})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("language", choices=WORDS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=12, help="scans to train on")
    parser.add_argument("--new", type=int, default=4, help="scans to try the model on")
    arguments = parser.parse_args()
    if arguments.folder.exists() and any(arguments.folder.iterdir()):
        parser.error(f"{arguments.folder} is not empty. Name a new folder.")
    make(arguments.language, arguments.folder, arguments.count, arguments.new)
