"""Chooses the build of the kernels: AVX2 where the processor has it, unless FASTLR_BASELINE=1."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from fastlr._core import HAS_AVX2

BASELINE = os.environ.get("FASTLR_BASELINE", "0") not in ("", "0")

if TYPE_CHECKING or BASELINE or not (HAS_AVX2 and find_spec("fastlr._core_avx2")):
    from fastlr import _core as core
else:
    core = import_module("fastlr._core_avx2")

__all__ = ["core"]
