"""The fit stage for tables: from encoded rows to centres and labels. It works on matrices, and knows nothing of files.

`fit_table` chooses k and learns a distance on a sample, and then runs the engine on every row.
"""

from kentroid.fitting.centers import Centers
from kentroid.fitting.columns import ColumnSpec
from kentroid.fitting.fit import TableFit, fit_table
from kentroid.fitting.nearby import nearby_labels
from kentroid.fitting.storage import Resources

__all__ = ["Centers", "ColumnSpec", "Resources", "TableFit", "fit_table", "nearby_labels"]
