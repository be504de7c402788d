"""Where the forwarding path lies in the instruction cache, and what a forwarded packet costs."""
