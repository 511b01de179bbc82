from itemloaders.processors import MapCompose, TakeFirst

from minicrawl import Field, Item
from minicrawl.http import HtmlResponse, Response
from minicrawl.loader import ItemLoader
from tests.support.libraries import has


class Tea(Item):
    name = Field(input_processor=MapCompose(str.strip), output_processor=TakeFirst())
    links = Field()


class TeaLoader(ItemLoader):
    default_item_class = Tea
    links_in = MapCompose(lambda href, loader_context: loader_context["response"].urljoin(href))


def test_processors_come_from_the_fields_and_the_loader():
    response = HtmlResponse("http://a.test/", body=b"<h1> Assam </h1><p><a href=1><a href=2>")
    loader = TeaLoader(response=response)
    loader.add_css("name", "h1::text")
    # Before 1.5, itemloaders gives a nested loader none of its parent's context.
    context = {} if has("itemloaders", "1.5") else {"response": response}
    loader.nested_css("p", **context).add_xpath("links", "a/@href")
    assert loader.load_item() == Tea(name="Assam", links=["http://a.test/1", "http://a.test/2"])


def test_a_binary_response_still_takes_values():
    loader = ItemLoader({}, response=Response("http://a.test/"))
    loader.add_value("size", 3)
    assert loader.load_item() == {"size": [3]}
