"""Measurements, which never judge. All file reading and all model passes happen here.

The evidence called `name` is what `measure` in `name.py` returns. That function's parameters name
further evidence, as those of a check do.
"""
