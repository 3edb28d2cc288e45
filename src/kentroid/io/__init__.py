"""The first and the last stage of the table pipeline: reading files or objects into cells, and writing them back.

A `Table` opens one `Reader` for each input and yields `Batch`es of cells. No cell is interpreted here: turning text
into numbers and dates is the next stage's work.
"""

from kentroid.files import atomic_write, atomic_write_all
from kentroid.io.names import VECTOR, find_names, unique_names
from kentroid.io.options import ReadOptions
from kentroid.io.reader import Batch, Reader, is_vector, prefetch
from kentroid.io.rewrite import rewrite_column
from kentroid.io.table import Table
from kentroid.io.write import check_output, labelled_frame, output_suffix, write_table

__all__ = [
    "VECTOR",
    "Batch",
    "ReadOptions",
    "Reader",
    "Table",
    "atomic_write",
    "atomic_write_all",
    "check_output",
    "find_names",
    "is_vector",
    "labelled_frame",
    "output_suffix",
    "prefetch",
    "rewrite_column",
    "unique_names",
    "write_table",
]
