import os

import minicrawl


class OrdersSpider(minicrawl.Spider):
    name = "orders"
    site = "https://shop.example"

    def open_session(self):
        yield minicrawl.Request(f"{self.site}/login", self.fill_in)

    def fill_in(self, response):
        fields = {"user": "ada", "password": os.environ["SHOP_PASSWORD"]}
        yield minicrawl.FormRequest.from_response(response, formdata=fields, callback=self.check)

    def check(self, response):
        if self.session_expired(response):
            raise ValueError("the shop refused the password")

    def session_expired(self, response):
        return response.status == 401 or bool(response.css("form#login"))

    async def start(self):
        yield minicrawl.Request(f"{self.site}/orders")

    def parse(self, response):
        yield from response.follow_all(css="a.order", callback=self.parse_order)

    def parse_order(self, response):
        yield {"order": response.css("h1::text").get()}
