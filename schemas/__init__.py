"""The shapes of jobs, tasks and results. Imports nothing else of ours."""

VERSION = "0.3.0"
