"""The benchmark. Each file in subjects/ has a `measure(bench)` that yields rows of its table."""
