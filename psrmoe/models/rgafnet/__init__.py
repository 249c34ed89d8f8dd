"""RGAF-Net: its two paths and its router."""
