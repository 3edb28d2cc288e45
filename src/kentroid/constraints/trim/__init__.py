"""Trimmed k-means (Cuesta-Albertos, Gordaliza and Matrán, 1997).

After each assignment, a fixed share of the weight, that of the rows farthest from their centres, is left out of the
means and of the inertia. Those rows are the outliers. Chawla and Gionis (2013) call this iteration k-means--.
"""
