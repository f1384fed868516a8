"""`RiskScore`: a few items with whole points, and a proof that no other such score has a lower loss."""
