"""Finding values among sorted ones: `searchsorted`, and the bins of a histogram."""
