"""A fresh install's first process

The package is built and installed into an empty folder, with an empty kernel cache. A script imports it, then fits,
predicts and transforms, and is timed from start to exit beside the same script on scikit-learn: the median of seven
processes each. "Then a large predict" is the first large call of a process that has answered only a small one, against
the same call repeated. Nothing here was used in tuning.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import heading, ms, row

SCRIPT = """
import numpy as np
from {library} import KMeans
X = np.random.default_rng(0).normal(size=({n}, {d})).astype(np.float32)
model = KMeans({k}, random_state=0).fit(X)
model.predict(X), model.transform(X)
"""
LATER = """
import time
import numpy as np
from kentroid import KMeans
X = np.random.default_rng(0).normal(size=(100_000, {d})).astype(np.float32)
model = KMeans.from_centers(X[:{k}])
model.predict(X[:1])
for _ in range(2):
    start = time.perf_counter()
    model.predict(X)
    print(time.perf_counter() - start)
"""
SHAPES = [(1000, 4, 5), (20_000, 8, 16), (5000, 256, 64)]


def main():
    with tempfile.TemporaryDirectory() as folder:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
        subprocess.run([*install, Path(__file__).parents[1]], env=os.environ | {"KENTROID_BUILD": "native"}, check=True)

        def run(script):
            with tempfile.TemporaryDirectory() as cache:
                settings = {"PYTHONPATH": folder, "NUMBA_CACHE_DIR": cache}
                start = time.perf_counter()
                printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | settings, cwd=folder)
                return time.perf_counter() - start, printed

        heading("Whole processes", "case", "ours", "scikit-learn", "ratio", "then a large predict", "repeated")
        for n, d, k in SHAPES:
            scripts = [SCRIPT.format(library=name, n=n, d=d, k=k) for name in ("kentroid", "sklearn.cluster")]
            times = [[run(script)[0] for script in scripts] for _ in range(7)]
            ours, theirs = map(statistics.median, zip(*times, strict=True))
            later = (ms(float(seconds)) for seconds in run(LATER.format(d=d, k=k))[1].split())
            row(f"{n:,} x {d}, k={k}", ms(ours), ms(theirs), f"{theirs / ours:.2f}x", *later)
