"""PaEDNet: its map, its denoiser and its classifier."""
