"""Trains the embedded model. Not part of the installed package."""
