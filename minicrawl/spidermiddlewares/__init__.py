"""The built-in spider middlewares."""
