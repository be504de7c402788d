"""What runs in the guest, with only the standard library and mountain.base."""
