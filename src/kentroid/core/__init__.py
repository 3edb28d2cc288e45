"""The values that pass between the layers of the engine: options, metrics, tallies and steps. NumPy only."""
