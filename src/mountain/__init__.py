"""Build Mountain Kernel and measure what it does."""
