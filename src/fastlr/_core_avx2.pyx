# The same kernels, compiled with AVX2 and FMA.
include "_core.pyx"
