"""The values that pass between the layers of the engine: options, efforts, metrics and steps. NumPy only."""
