"""Finding many hashes in a sorted set at once."""

import numpy as np

from aes_triage.text.tokens import Hashes, Indexes


class HashIndex:
    """A table on the top bits says where to start looking, so a look-up costs about one comparison."""

    def __init__(self, keys: Hashes) -> None:
        bits = min(len(keys).bit_length() + 2, 22)
        self._shift = np.uint32(32 - bits)
        sizes = np.bincount(keys >> self._shift, minlength=1 << bits)
        self._first = (sizes.cumsum() - sizes).astype(np.int32)
        self._keys = np.append(keys, np.uint32(2**32 - 1))

    def find(self, hashes: Hashes) -> Indexes:
        """Each hash's place among the keys, or the number of keys where it is none of them."""
        places = self._first.take(hashes >> self._shift).astype(np.intp)
        behind = np.flatnonzero(self._keys.take(places) < hashes)
        while len(behind):
            places[behind] += 1
            behind = behind[self._keys.take(places[behind]) < hashes[behind]]
        return np.where(self._keys.take(places) == hashes, places, len(self._keys) - 1)
