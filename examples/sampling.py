"""A tiny language model writes for several requests at once, and each gets the text that it would have got alone."""

import importlib.util

import numpy as np

import gpuprims as gp

TEXT = "the cat sat on the mat and the dog sat on the cat and the rat ran to the mat and sat"
WORDS, TOKENS = np.unique(TEXT.split(), return_inverse=True)
STEPS = 8


def next_word_logits():
    """For each word, the logarithm of how often each other one follows it."""
    pairs = gp.bincount(TOKENS[:-1] * len(WORDS) + TOKENS[1:], size=len(WORDS) ** 2)
    with np.errstate(divide="ignore"):
        return np.log(pairs.reshape(len(WORDS), -1), dtype=np.float32)


def generate(logits, tokens, seeds, temperatures):
    """Each request has its own first token, seed and temperature. The arrays may be of any library, on any device."""
    steps = []
    for step in range(STEPS):
        tokens, _ = gp.sample(logits[tokens], seeds * STEPS + step, temperature=temperatures, top_k=3, top_p=0.9)
        steps.append(tokens.tolist())
    return [" ".join(WORDS[list(request)]) for request in zip(*steps, strict=True)]


if __name__ == "__main__":
    logits, requests = next_word_logits(), (TOKENS[:4], np.arange(4), np.float32([0, 0.7, 1, 2]))
    together = generate(logits, *requests)
    print(*together, sep="\n")
    assert together == [generate(logits, *(array[[row]] for array in requests))[0] for row in range(4)]
    assert together[0].startswith(WORDS[logits[TOKENS[0]].argmax()])

    if importlib.util.find_spec("torch"):
        import torch

        device = "cuda" if gp.cuda_available() else "cpu"
        assert together == generate(*(torch.tensor(array, device=device) for array in (logits, *requests)))
    print("the same alone as in a batch; at temperature 0 it agrees with NumPy's argmax")
