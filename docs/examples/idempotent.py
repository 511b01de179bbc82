import sqlite3


class ProductTable:
    """Writing a product a second time changes nothing, since its URL is the key."""

    def open_spider(self):
        self.database = sqlite3.connect("products.db")
        self.database.execute("CREATE TABLE IF NOT EXISTS product (url PRIMARY KEY, price)")

    def process_item(self, item):
        with self.database:  # Commit now: the job counts the item as delivered after this call.
            self.database.execute("REPLACE INTO product VALUES (:url, :price)", item)
        return item

    def close_spider(self):
        self.database.close()
