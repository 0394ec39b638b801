"""What kernels are made of. Importing any module here loads Numba, so algorithms go through `lazy`.

For both backends: `memory` (loads and stores of any type), `folds`, `thread`, `searches`, `merging` and `bytes`.
For the GPU: `ptx` (single instructions), `warp`, `block`, `staging`, `tile` and `lookback`.
"""
