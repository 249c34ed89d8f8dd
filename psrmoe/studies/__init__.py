"""Summaries and plots of finished runs, beside the published figures."""
