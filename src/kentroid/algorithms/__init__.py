"""The k-means algorithms. They see rows only through a `Source`, so they run unchanged on any back end.

Start with `lloyd`. `strategies` puts the pieces together for each effort.
"""
