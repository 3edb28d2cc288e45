"""Other ways to assign rows than to the nearest centre: `trim` leaves outliers out, and `sizes` limits cluster sizes.

Each has an `AssignmentRule` that a source is told to use, and an `Assigner` that does the work on one block.
"""
