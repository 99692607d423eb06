"""Chooses the build of the kernels: AVX2 where the processor has it, unless FASTLR_BASELINE=1."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from numpy._core._multiarray_umath import __cpu_features__ as _features

AVX2 = bool(
    os.environ.get("FASTLR_BASELINE", "0") in ("", "0")
    and _features.get("AVX2")
    and _features.get("FMA3")
    and find_spec("fastlr._core_avx2")
)

if TYPE_CHECKING:
    from fastlr import _core as core
else:
    core = import_module("fastlr._core_avx2" if AVX2 else "fastlr._core")

__all__ = ["AVX2", "core"]
