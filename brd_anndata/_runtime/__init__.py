"""Compilation, threads and logging."""
