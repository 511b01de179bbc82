"""A job in Redis, which any number of machines work on at once.

Each machine takes *steps*: one script, ``step.lua``, records all that it has done since the last
step and lends it more. docs/scaling.md describes the keys.
"""
