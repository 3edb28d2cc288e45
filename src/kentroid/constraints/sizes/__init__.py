"""k-means with limits on the sizes of clusters (Bradley, Bennett and Demiriz, 2000).

The assignment step becomes a transportation problem, which is solved exactly as a minimum-cost flow. Its dual
variables act as a price for each cluster: a row goes where its weighted squared distance plus the price is least.
"""
