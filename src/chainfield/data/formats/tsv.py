"""The `csv` format, written with tabs."""

from functools import partial

from chainfield.data.formats import csv

read, extras = csv.read, csv.extras
write_all = partial(csv.write_all, separator="\t")
