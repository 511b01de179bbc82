"""Feeds that are tables, in SQLite or PostgreSQL.

Theory of operation
-------------------
An item is first appended to a *spool*, a local file that a job cuts back like any feed's. A thread
loads the spool into the table, a batch in each transaction. With a job it loads only what the job
has committed, so no row ever has to be taken back.

How far the table has got is a position in the spool. Loading a row twice is harmless if it has a
key. If it has none, the position is stored in the database too, as a *receipt*, in the transaction
that adds the rows. After a kill or a lost connection, the receipt says where to go on.

Rows that replace others wait in the spool for the run's verdict, and are loaded in one transaction.

The drivers are used directly, and a batch is one statement. ``executemany``, which SQLAlchemy would
use for SQLite, hands the interpreter's lock to the reactor and back for each row.
"""

from __future__ import annotations

from minicrawl.extensions.tables.slot import TableStorage

__all__ = ["TableStorage"]
