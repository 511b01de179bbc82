"""The columns of the matrix. A mode is a set of traits."""

MODES = {
    "plain": set(),
    "job": {"jobdir"},
    "killed": {"jobdir", "killed"},
    "workers": {"workers"},
    "redis": {"redis"},
    "record": {"record"},
    "mixed": {"workers", "jobdir", "killed", "record"},
}

OPTIONS = {
    "jobdir": ["-sJOBDIR=job"],
    "killed": [],
    "workers": ["--workers=2"],
    "redis": ["-sJOB_STORE_URL={redis_url}", "-sJOB_KEEP_ITEMS=1"],
    "record": ["--record=record.db"],
}
