"""Reading tables from files and objects, and writing them back with their labels."""
