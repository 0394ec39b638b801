"""Groups given by an id for each value, in any order."""
