"""The driver: plans a job, runs it on Ray, stores it, and reduces it to statistics."""
