"""The virtual lab: a scenario becomes a guest, and the guest's samples become a result."""
