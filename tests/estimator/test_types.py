"""A type checker catches misspelt options, and accepts good ones."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import kentroid
from kentroid.core.efforts import EFFORTS
from kentroid.core.parameters import EffortName

PROGRAM = """
import numpy as np
import kentroid

X = np.zeros((9, 2))
model = kentroid.KMeans(np.int64(3), init=X[:3], metric="cosine", random_state=np.random.default_rng()).fit(X)
print(model.predict_proba(X).shape, kentroid.KMeans("auto", effort="quick", init=[[0, 1.5]]).cluster_centers_.T)
kentroid.cluster("table.csv", (3, 7), effort="thorough", size_max="110%", sheet=2).summary()
kentroid.load("model.npz").transform(X)
kentroid.KMeans(metric="cosin")  # wrong
kentroid.KMeans(efort="quick")  # wrong
kentroid.KMeans(init="kmeans++")  # wrong
kentroid.KMeans("atuo")  # wrong
kentroid.KMaens(3)  # wrong
kentroid.MiniBatchKMeans(n_init="aut")  # wrong
kentroid.BisectingKMeans(bisecting_strategy="largest")  # wrong
kentroid.cluster(X, metric="cosin")  # wrong
kentroid.cluster(X, efort="quick")  # wrong
kentroid.choose_k(X, metric="cosin")  # wrong
"""


def test_mypy_finds_each_mistake_and_nothing_else(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    root = Path(__file__).parents[2]  # for the project's settings and mypy's cache
    environment = os.environ | {"MYPYPATH": str(Path(kentroid.__file__).parents[1])}
    command = [sys.executable, "-m", "mypy", str(tmp_path / "program.py")]
    output = subprocess.run(command, capture_output=True, text=True, cwd=root, env=environment, check=False).stdout
    wrong = {number for number, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", output))) == wrong, output


def test_every_effort_has_its_name():
    assert set(EFFORTS) <= set(get_args(EffortName))
