"""The `csv` format, written with tabs."""

from functools import partial

from chainfield.data.formats import csv

read, extras, excerpt = csv.read, csv.extras, csv.excerpt
write_all = partial(csv.write_all, separator="\t")
