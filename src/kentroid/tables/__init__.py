"""Tables as people have them: reading, preparing the columns, and writing the result."""
