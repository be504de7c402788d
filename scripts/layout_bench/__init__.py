"""Measures the figures of docs/layout.md."""
