"""Parsing: from the cells of a table to numbers and dates, with its rows of totals marked."""
