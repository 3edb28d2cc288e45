"""Data for the benchmarks: overlapping clusters, and public sets from the folder that KENTROID_DATA names."""

import os
from functools import cache
from pathlib import Path

import numpy as np


def overlapping(n, d, k, dtype=np.float32, seed=0):
    """About k/2 groups that overlap, in at most 16 true dimensions, so that Lloyd's algorithm has far to go."""
    rng = np.random.default_rng(seed)
    true_d, groups = min(d, 16), max(2, k // 2)
    X = 1.2 * rng.normal(size=(groups, true_d))[rng.integers(groups, size=n)] + rng.normal(size=(n, true_d))
    if d > true_d:
        X = X.astype(np.float32) @ (rng.normal(size=(true_d, d)) / 4).astype(np.float32)
        X += 0.3 * rng.standard_normal((n, d), dtype=np.float32)
    return X.astype(dtype, copy=False)


def public(name, dtype=None, part="X"):
    """An array of `$KENTROID_DATA/points/<name>.npz`, or None if it is not there."""
    path = Path(os.environ.get("KENTROID_DATA", "data"), "points", f"{name}.npz")
    if not path.exists():
        return None
    with np.load(path) as arrays:
        return np.ascontiguousarray(arrays[part], dtype) if part in arrays else None


@cache
def token_embeddings(model):
    """The table of token embeddings in a model on Hugging Face."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(model, "model.safetensors"), "np") as tensors:
        names = tensors.keys()
        return tensors.get_tensor(
            next(name for name in names if name.endswith(("wte.weight", "word_embeddings.weight")))
        )


def labelled_tables():
    """(name, table, known groups) for each `$KENTROID_DATA/labelled/<name>.csv`, whose groups are in `truth`."""
    import pandas as pd

    for path in sorted(Path(os.environ.get("KENTROID_DATA", "data"), "labelled").glob("*.csv")):
        table = pd.read_csv(path)
        yield path.stem, table, table.pop("truth")
