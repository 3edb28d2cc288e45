"""Plots, the animation, the player and the report. They draw what the engine did, and never cluster anything."""
