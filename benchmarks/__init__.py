"""Speed, measured against a peer or baseline in the same run: `python -m benchmarks.NAME`."""
