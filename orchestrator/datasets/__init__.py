"""Turns a job's dataset entries into arrays, from files, OpenML or scikit-learn."""
