"""What both backends share: types, operators, views and plans. Nothing here imports Numba."""
