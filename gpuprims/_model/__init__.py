"""The concepts that every layer shares: types, views, operators, folds and plans. Nothing here imports Numba."""
