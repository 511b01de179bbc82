__all__ = ["is_reactorless"]


def is_reactorless() -> bool:
    """Never: inside ``asyncio.run()`` too, a reactor runs on the loop."""
    return False
