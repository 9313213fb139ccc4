"""The `csv` format, written with tabs."""

from functools import partial

from chainfield.formats import csv

read = csv.read
write_all = partial(csv.write_all, separator="\t")
