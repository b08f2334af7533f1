"""How any remote service is reached, and how its failures are told. Vendors and hosted parts share it."""
