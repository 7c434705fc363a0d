"""Runs tasks on Ray."""
