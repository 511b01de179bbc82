"""How a user's class is loaded and built, and how its hooks are called."""
