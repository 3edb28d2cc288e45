"""From a log with many rows for each customer to a table with one: the `per` option."""
