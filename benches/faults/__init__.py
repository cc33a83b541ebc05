"""The fault campaign. `benches/campaign` runs it."""
