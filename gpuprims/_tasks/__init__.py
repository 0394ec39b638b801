"""Algorithms made of independent tasks, which both backends run. As with kernels, factories import what they compile."""
