"""The reactor, coroutines, and work that would block them."""
