"""The results database. Only `reader` is needed to query it, and that imports just DuckDB."""
