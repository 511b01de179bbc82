"""Where the metrics are served."""

from __future__ import annotations

import errno
import os
import re
import socket
from typing import NamedTuple

from minicrawl.exceptions import ConfigurationError

LOOPBACK = "127.0.0.1"
MAX_PORT = 65535
_FORM = re.compile(r"(?:(?:\[(?P<ipv6>[^\]]+)\]|(?P<host>[\w.-]*)):)?(?P<port>[0-9]{1,5})")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def free_address(text: str) -> Address:
    """The numeric address, tried out: a refusal now comes before any job or feed is opened."""
    parts = _FORM.fullmatch(text.strip())
    if parts is None or int(parts["port"]) > MAX_PORT:
        raise ConfigurationError(
            f"--metrics and METRICS_ADDRESS take PORT or HOST:PORT, with a port up to {MAX_PORT}, "
            f"not {text!r}. Write 9410, 0.0.0.0:9410 or [::1]:9410."
        )
    wanted = Address(parts["ipv6"] or parts["host"] or LOOPBACK, int(parts["port"]))
    family = socket.AF_INET6 if parts["ipv6"] else socket.AF_INET
    try:
        with socket.create_server(wanted, family=family) as trial:
            return Address(trial.getsockname()[0], wanted.port)
    except (OSError, TypeError) as error:  # The second is for a name that IDNA cannot encode.
        raise refusal(wanted, error) from None


def refusal(address: Address, error: Exception) -> ConfigurationError:
    number = error.errno if isinstance(error, OSError) else None
    if number == errno.EADDRINUSE:
        problem = "the port is in use. Give --metrics or METRICS_ADDRESS another port"
    elif number == errno.EACCES:
        problem = f"{os.strerror(number)}. Give --metrics or METRICS_ADDRESS a port above 1023"
    else:
        problem = f"{error}. Give --metrics or METRICS_ADDRESS an address of this machine"
    return ConfigurationError(f"Cannot serve metrics on {address}: {problem}.")
