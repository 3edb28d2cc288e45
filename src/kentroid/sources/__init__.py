"""Sources know where rows live. Centres travel to their blocks, and tallies come back."""
