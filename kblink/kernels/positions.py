"""Where the words of one text stand in another."""

import numpy as np

from kblink.kernels.compiled import compiled


@compiled(boundscheck=True)
def first_positions(words: np.ndarray, texts: np.ndarray, vocabulary: int) -> np.ndarray:
    """For each word of each row, its first position in that row of `texts`, or -1."""
    found, position = np.empty(words.shape, np.int16), np.full(vocabulary, -1, np.int16)
    for row in range(len(words)):
        for at in range(texts.shape[1] - 1, -1, -1):
            position[texts[row, at]] = at
        for at in range(words.shape[1]):
            found[row, at] = position[words[row, at]]
        for word in texts[row]:
            position[word] = -1
    return found
