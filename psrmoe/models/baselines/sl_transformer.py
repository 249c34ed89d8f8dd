"""A stand-in for the SL Transformer (Electronics 11:1504), not the authors' model.

It is a transformer encoder whose blocks have an LSTM and swish in place of the usual MLP. The LSTM
sees the order of the tokens, so they need no positions.
"""

import jax
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import Dense, WideConv
from psrmoe.layers.norm import BatchNorm
from psrmoe.layers.pooling import global_mean, max_pool
from psrmoe.models.baselines.blocks import LSTM
from psrmoe.models.net import Net

_WIDTH, _HEADS, _BLOCKS = 64, 4, 2


class Block(nnx.Module):
    def __init__(self, dtype: str, *, rngs: nnx.Rngs) -> None:
        self.attention_norm = nnx.LayerNorm(_WIDTH, dtype=dtype, rngs=rngs)
        self.attention = nnx.MultiHeadAttention(
            _HEADS, _WIDTH, dtype=dtype, decode=False, rngs=rngs
        )
        self.lstm_norm = nnx.LayerNorm(_WIDTH, dtype=dtype, rngs=rngs)
        self.lstm = LSTM(_WIDTH, _WIDTH, rngs=rngs)
        self.output = Dense(_WIDTH, _WIDTH, rngs=rngs)

    def __call__(self, x: Array) -> Array:
        x += self.attention(self.attention_norm(x))
        return x + self.output(jax.nn.silu(self.lstm(self.lstm_norm(x))))


class SLTransformer(Net):
    shortest_window = 64

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        self.embedding, self.norm = WideConv((64,), _WIDTH, 8, rngs=rngs), BatchNorm(_WIDTH)
        self.blocks = nnx.List([Block(dtype, rngs=rngs) for _ in range(_BLOCKS)])
        self.last_norm = nnx.LayerNorm(_WIDTH, dtype=dtype, rngs=rngs)
        self.head = Dense(_WIDTH, classes, rngs=rngs)
        self.dtype = dtype

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = jax.nn.silu(self.norm(max_pool(self.embedding(windows.astype(self.dtype)), 4)))
        for block in self.blocks:
            x = block(x)
        return global_mean(self.last_norm(x))
