"""Changes to the machine that Mountain runs on."""
