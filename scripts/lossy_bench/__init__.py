"""The measurements behind docs/lossy.md. scripts/bench-lossy runs them."""
