"""The engine, and the components that it drives."""
