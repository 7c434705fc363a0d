"""Intervals and tests on plain arrays. Every job needs these, so none imports pandas."""
