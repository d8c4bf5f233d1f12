"""The benchmark's peers in Python. compare.py runs each as `python -m peers.worker NAME DEVICE`."""
