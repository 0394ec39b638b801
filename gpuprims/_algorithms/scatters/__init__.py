"""Scatters into an array that exists already, by a framework's index: tasks around the reductions of groups."""
