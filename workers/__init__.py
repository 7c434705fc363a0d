"""What happens to one task. Nothing here needs DuckDB, and only `actor` needs Ray."""
