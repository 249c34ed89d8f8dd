"""The layers that the networks share. The two named here are offered for networks of your own."""

from psrmoe.layers.copamoe import CoPaMoEConv, MPOConv

__all__ = ["CoPaMoEConv", "MPOConv"]
