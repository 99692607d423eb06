"""Compiles the Cython extensions; everything else is declared in pyproject.toml."""

import os
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

PLATFORM = sysconfig.get_platform()
MSVC = PLATFORM.startswith("win")
# Builds for Arm on an x86 machine, and universal ones, name their target in these variables.
TARGET = os.environ.get("ARCHFLAGS", "") + os.environ.get("VSCMD_ARG_TGT_ARCH", "")
X86 = PLATFORM.endswith(("x86_64", "amd64")) and "arm" not in TARGET

# `make sanitize` builds with bounds checks and sanitisers, apart from the ordinary build's files.
SANITIZE = bool(os.environ.get("FASTLR_SANITIZE"))
BUILD = "build/sanitize" if SANITIZE else "build"
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if SANITIZE else []

# The two math flags let loops with comparisons vectorise. Unlike -ffast-math they change no result.
FLAGS = ["/O2"] if MSVC else ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
if SANITIZE:
    FLAGS += ["-O1", "-g1", "-fno-wrapv", *SANITIZERS]
AVX2_FLAGS = ["/arch:AVX2"] if MSVC else ["-mavx2", "-mfma"]


def extension(source: Path) -> Extension:
    flags = FLAGS + AVX2_FLAGS if source.stem.endswith("_avx2") else FLAGS
    name, path = ".".join(source.with_suffix("").parts[1:]), source.as_posix()
    return Extension(name, [path], extra_compile_args=flags, extra_link_args=SANITIZERS)


sources = sorted(Path("src/fastlr").rglob("*.pyx"))
setup(
    ext_modules=cythonize(
        [extension(source) for source in sources if X86 or not source.stem.endswith("_avx2")],
        build_dir=f"{BUILD}/cython",
        include_path=["src"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "wraparound": False,
            "initializedcheck": SANITIZE,
            "cdivision": True,
        },
    ),
    options={"build": {"build_base": BUILD}, "build_ext": {"parallel": os.cpu_count()}},
)
