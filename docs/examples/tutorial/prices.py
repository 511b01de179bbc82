from minicrawl.exceptions import DropItem


class PriceWhatIsInStock:
    def process_item(self, item):
        if not item.pop("in_stock"):
            raise DropItem(f"{item['name']} is sold out")
        item["price"] = float(item["price"].removeprefix("$"))
        return item
