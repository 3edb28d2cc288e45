"""The build step that compiles the kernels into a wheel. An editable install skips it, and compiles on first use."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from packaging.tags import platform_tags


class CompileKernels(BuildHookInterface):
    def initialize(self, version, build_data):
        self._folder = tempfile.TemporaryDirectory()
        tiers = [] if version == "editable" else self._tiers()
        if not tiers:
            return
        # Each tier needs a process of its own, because the number of lanes is a constant in the kernels' modules.
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(self._compile, tiers))
        build_data["force_include"][self._folder.name] = "kentroid/kernels/built"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{next(iter(platform_tags()))}"

    def finalize(self, version, build_data, artifact_path):
        self._folder.cleanup()

    def _tiers(self):
        """The names of the tiers to build, those that take longest first."""
        sys.path.insert(0, str(Path(self.root, "src")))
        from kentroid.kernels.runtime.target import TIER, TIERS

        choices = {"all": TIERS, "native": (TIER, TIER.base), "none": ()}
        wanted = os.environ.get("KENTROID_BUILD", "all")
        if wanted not in choices:
            raise ValueError(f"KENTROID_BUILD is {wanted!r}. Set it to all, native or none, or leave it out.")
        tiers = [tier for tier in TIERS if tier in choices[wanted]]
        return [tier.name for tier in sorted(tiers, key=lambda tier: tier.base is not None)]

    def _compile(self, tier):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment["KENTROID_CPU"] = tier
        command = [sys.executable, "-B", "-m", "kentroid.kernels.compiler.build", self._folder.name]
        subprocess.run(command, cwd=Path(self.root, "src"), env=environment, check=True)
