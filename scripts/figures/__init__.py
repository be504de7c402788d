"""What the scripts/bench-* share: measure part by part, and write each into its page."""
