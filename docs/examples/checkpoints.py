import sqlite3

from minicrawl.exceptions import DropItem


class Unique:
    """Remembers over a resume, and does not take a repeated page's items for duplicates."""

    def open_spider(self):
        self.seen = set()

    def process_item(self, item):
        if item["url"] in self.seen:
            raise DropItem("seen before")
        self.seen.add(item["url"])
        return item

    def checkpoint(self):
        return self.seen

    def restore_checkpoint(self, state):
        self.seen = state


class Batches:
    """Writes 500 rows at a time, and what it has when the job is about to commit."""

    def open_spider(self):
        self.rows = []
        self.database = sqlite3.connect("products.db")
        self.database.execute("CREATE TABLE IF NOT EXISTS product (url PRIMARY KEY, price)")

    def process_item(self, item):
        self.rows.append((item["url"], item["price"]))
        if len(self.rows) == 500:
            self.checkpoint()
        return item

    def checkpoint(self):
        rows = self.rows
        self.rows = []  # First: if this were async, an item on its way could arrive meanwhile.
        with self.database:
            self.database.executemany("REPLACE INTO product VALUES (?, ?)", rows)

    def close_spider(self):
        self.checkpoint()
        self.database.close()
