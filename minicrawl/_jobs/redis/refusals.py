"""Which of a server's refusals will pass, and what to do about the others."""

from __future__ import annotations

import re

# Errors are matched by class name and text together: which of the two holds the server's code
# depends on the library's version, and Redis 6 puts the code inside the script's own error.
_PASSING = re.compile(
    r"\b(BUSY|LOADING|MASTERDOWN|MISCONF|NOREPLICAS|OOM|READONLY) "
    r"|^(BusyLoading|Connection|MasterDown|OutOfMemory|ReadOnly|Timeout)Error"
)
_LOST_KEY = re.compile(r"LOSTKEY (\S+)")
_FIXES = {
    r"READONLY|ReadOnlyError|MASTERDOWN|MasterDownError": (
        "It is a replica. Give the address of the primary."
    ),
    r"CROSSSLOT|CLUSTERDOWN|MOVED |^(Cluster\w*|Moved|Ask)Error|cluster mode": (
        "Redis Cluster is not supported. Use a server without cluster-enabled."
    ),
    r"NOPERM|NoPermissionError|user executing the script|ACL failure": (
        "Give the user the job's keys, and the right to run scripts and their commands: "
        "ACL SETUSER NAME ~minicrawl:* +@all -@dangerous +info"
    ),
    r"(?i)unknown (\w+ )?command": (
        "A job needs scripts and that command. Take its rename-command out of the server's "
        "configuration, or use another server."
    ),
    r"\bOOM |OutOfMemoryError": (
        "It is full. Raise its maxmemory, or remove a job with: minicrawl job URL --delete"
    ),
    r"^(Authentication|Connection|Timeout)\w*Error": (
        "Check the URL and its password, and that the server is running."
    ),
}


def will_pass(error: Exception) -> bool:
    text = _as_text(error)
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return False
    return isinstance(error, OSError) or bool(_PASSING.search(text))


def explain(error: Exception, address: str) -> str:
    text = _as_text(error)
    if lost := _LOST_KEY.search(text):
        return explain_loss(lost[1])
    fix = next((fix for sign, fix in _FIXES.items() if re.search(sign, text)), "")
    return f"Cannot use Redis at {address}: {str(error).rstrip('. ')}. {fix}".rstrip()


def explain_loss(key: str) -> str:
    return (
        f"The job has lost its key {key!r}, which was evicted or deleted, so it is not whole. Set "
        "the server's maxmemory-policy to noeviction, and start anew after: "
        "minicrawl job URL --delete"
    )


def _as_text(error: Exception) -> str:
    return f"{type(error).__name__} {error}"
