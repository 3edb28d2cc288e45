"""Plots, animations and the report. They draw what the engine did, and never cluster anything.

An animation is made in these stages:

1. `run`: the engine's steps, and the m rows to draw.
2. `storyboard`: the axes, the notes under the picture, and each step placed on the axes as a `Scene`.
3. `captions`: the `Frame`s, about two for each scene, each with its caption and inertia.
4. `frames` draws those with Matplotlib, and `player` hands them to templates/player.js.
5. `animation` saves the result.
"""
