"""Each replaceable component (``rows/``), in each mode of crawling (``modes.py``)."""
