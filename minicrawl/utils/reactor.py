from minicrawl._async.reactor import (
    install_reactor,
    is_asyncio_reactor_installed,
    is_reactor_installed,
    verify_installed_reactor,
)

__all__ = [
    "install_reactor",
    "is_asyncio_reactor_installed",
    "is_reactor_installed",
    "verify_installed_reactor",
]
