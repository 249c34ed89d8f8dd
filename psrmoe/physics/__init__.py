"""The diagnosis with no training. It needs only NumPy and SciPy.

An export joins these modules and `edge.py` into one file. So they import from each other by name,
and no two define the same name. SciPy is imported where it is used, as it is slow to import.
"""
