"""Turns results into statistics: `stability`, `estimates` and `claims`."""
