"""Comparison models and controls."""
