from __future__ import annotations

import signal
from collections.abc import Callable
from typing import Any

signal_names = {int(each): each.name for each in signal.Signals}


def install_shutdown_handlers(
    function: Callable[..., Any] | int, override_sigint: bool = True
) -> None:
    """Without ``override_sigint``, a handler for Ctrl-C that another has set is left in place."""
    numbers = {name: number for number, name in signal_names.items()}
    wanted = ["SIGTERM", "SIGBREAK"]  # The second is Windows's.
    if override_sigint or signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        wanted.append("SIGINT")
    for name in numbers.keys() & wanted:
        signal.signal(numbers[name], function)
