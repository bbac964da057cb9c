"""NumPy's and torch's versions of the sums, the embedding and cat."""

import numpy as np


def total(lib, inputs, **params):
    return inputs[0].sum


def embedding(lib, inputs, **params):
    table, ids = inputs
    if lib == "numpy":
        out = table[ids]
        # The default mode copies through a buffer, to leave `out` whole if an index is bad.
        return lambda: table.take(ids, 0, out, mode="clip")
    import torch

    out = table[ids]
    return lambda: torch.index_select(table, 0, ids, out=out)


def cat(lib, inputs, **params):
    if lib == "numpy":
        out = np.concatenate(inputs)
        return lambda: np.concatenate(inputs, out=out)
    import torch

    out = torch.cat(inputs)
    return lambda: torch.cat(inputs, out=out)


PEERS = {"reduce_sum_*": total, "embedding_*": embedding, "cat_*": cat}
