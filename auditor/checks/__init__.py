"""One pure function to a file.

A check's path is its id, its parameters name the evidence it needs, its keyword arguments are its
thresholds, and its docstring is its manual page.
"""
