"""The softmax along an axis."""
