"""With AVX2 only

Some of the cases above, with Kentroid held to AVX2 without VNNI, as on many laptops. OpenBLAS, MKL and faiss are held
to AVX2 too. intelex chooses its own instructions, so it may have an advantage here.
"""

import os
import subprocess
import sys

from kentroid.kernels.runtime.target import FEATURES

SETTINGS = {
    "KENTROID_CPU": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "FAISS_OPT_LEVEL": "AVX2",
    "FAISS_SIMD_LEVEL": "AVX2",
}
SCRIPT = """
from benchmarks import engine, queries
wide = [(40_000, 200, 100, "float32"), (15_000, 768, 40, "float32")]
engine.lloyd(engine.synthetic(engine.SYNTHETIC[1::2] + wide), [20])
queries.predict(queries.SHAPES[::2])
"""


def main():
    if "avx2" not in FEATURES:
        print("This CPU has no AVX2.")
        return
    environment = os.environ | SETTINGS
    subprocess.run([sys.executable, "-m", "kentroid.kernels.compiler.build"], env=environment, check=True)
    subprocess.run([sys.executable, "-c", SCRIPT], env=environment, check=True)
