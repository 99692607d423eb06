"""Compiles the Cython extensions; everything else is declared in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
X86 = PLATFORM.endswith(("x86_64", "amd64"))

# The two math flags let loops with comparisons vectorise. Unlike -ffast-math they change no result.
FLAGS = ["/O2"] if MSVC else ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
AVX2_FLAGS = ["/arch:AVX2"] if MSVC else ["-mavx2", "-mfma"]


def extension(source: Path) -> Extension:
    flags = FLAGS + AVX2_FLAGS if source.stem.endswith("_avx2") else FLAGS
    return Extension(f"fastlr.{source.stem}", [source.as_posix()], extra_compile_args=flags)


sources = sorted(Path("src/fastlr").glob("*.pyx"))
setup(
    ext_modules=cythonize(
        [extension(source) for source in sources if X86 or not source.stem.endswith("_avx2")],
        build_dir="build/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
