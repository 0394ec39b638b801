"""Drawing a token from each row of logits, with no sort."""
