"""Public data sets, their splits, and the simulator."""
