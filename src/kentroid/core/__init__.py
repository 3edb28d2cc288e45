"""The algorithm itself, in NumPy alone: options, the loop, and what it passes around."""
