"""Faster single operations for tabpfn's own forward pass on a CPU, at no lower precision."""
