"""How good the fits are: `python -m benchmarks.yardstick --help`."""
