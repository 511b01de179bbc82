"""Spiders that take a document apart, and call a method for each of its nodes or rows."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from inspect import isasyncgenfunction, iscoroutinefunction
from typing import Any

from twisted.python.failure import Failure

from minicrawl import signals
from minicrawl._async.coroutines import as_async, is_pending
from minicrawl._parsing.records import csviter, xml_nodes, xml_text_of
from minicrawl._parsing.xmlfiles import Damage, mended, xml_tree
from minicrawl.exceptions import CloseSpider, NotSupported
from minicrawl.http import Response
from minicrawl.selector import Selector
from minicrawl.spiders import Spider
from minicrawl.spiders._output import as_stream

__all__ = ["CSVFeedSpider", "XMLFeedSpider"]


class _FeedSpider(Spider):
    def adapt_response(self, response: Response) -> Response:
        """Override this to change a response before it is read."""
        return response

    def process_results(self, response: Response, results: Any) -> Any:
        """Override this to change what one node or row gave."""
        return results

    def _parse_each(
        self, parse: Callable[..., Any], response: Response, records: Iterable[Any]
    ) -> Any:
        @contextmanager
        def guard() -> Iterator[None]:
            """One bad record costs only itself."""
            try:
                yield
            except (CloseSpider, NotImplementedError):
                raise
            except Exception as error:
                if not hasattr(self, "crawler"):
                    raise
                where = f"{type(self).__name__}.{parse.__name__}"
                self.crawler.failures.record("code", error, response.url, where)
                self.crawler.stats.inc_value("spider_exceptions/count")
                self.crawler.stats.inc_value(f"spider_exceptions/{type(error).__name__}")
                self.crawler.signals.send_catch_log(
                    signals.spider_error, failure=Failure(), response=response, spider=self
                )

        def processed(result: Any) -> Any:
            stream = as_stream(result)
            results = list(stream) if isinstance(stream, tuple) else stream
            return as_stream(self.process_results(response, results))

        def plainly() -> Iterator[Any]:
            for record in records:
                with guard():
                    yield from processed(parse(response, record))

        async def later() -> AsyncIterator[Any]:
            for record in records:
                with guard():
                    result = parse(response, record)
                    if is_pending(result):
                        result = await result
                    for output in processed([each async for each in as_async(as_stream(result))]):
                        yield output

        return later() if iscoroutinefunction(parse) or isasyncgenfunction(parse) else plainly()


class XMLFeedSpider(_FeedSpider):
    """Calls ``parse_node`` for each element named ``itertag``."""

    iterator = "iternodes"
    itertag = "item"
    namespaces: Sequence[tuple[str, str]] = ()

    def parse_node(self, response: Response, selector: Selector) -> Any:
        if hasattr(self, "parse_item"):  # the method's first name
            return self.parse_item(response, selector)
        raise NotImplementedError(f"{type(self).__name__} has no parse_node(). Define it.")

    def parse_nodes(self, response: Response, nodes: Iterable[Selector]) -> Any:
        return self._parse_each(self.parse_node, response, nodes)

    def _parse(self, response: Response, **kwargs: Any) -> Any:
        response = self.adapt_response(response)
        if self.iterator == "iternodes":
            return self.parse_nodes(response, self._iternodes(response))
        if self.iterator not in ("xml", "html"):
            raise NotSupported(f"iterator is {self.iterator!r}. Use 'iternodes', 'xml' or 'html'.")
        document = self._document(response)
        self._register_namespaces(document)
        return self.parse_nodes(response, document.xpath(f"//{self.itertag}"))

    def _document(self, response: Response) -> Selector:
        from lxml.html.defs import tags as html_tags

        text = xml_text_of(response)
        damage = Damage(response.url)
        # itertag may be a path, with conditions.
        name = re.split("[/:]", self.itertag.partition("[")[0])[-1]
        entry = re.escape(name)
        if self.iterator == "xml":
            document = Selector(root=xml_tree(text, entry, damage), type="xml")
        else:
            # A page has rules of its own for what its tags leave out.
            if name not in html_tags and re.search(rf"<{entry}[\s>]", text):
                text = "".join(mended(text, entry, damage) or [text])
            document = Selector(text=text, type="html", base_url=response.url)
        damage.log()
        self._count(damage)
        return document

    def _count(self, damage: Damage) -> None:
        if hasattr(self, "crawler"):
            damage.count(self.crawler)

    def _iternodes(self, response: Response) -> Iterator[Selector]:
        prefix = self.itertag.rpartition(":")[0]
        namespace = dict(self.namespaces).get(prefix)
        damage = Damage(response.url)
        for node in xml_nodes(response, self.itertag, namespace, prefix, damage):
            self._register_namespaces(node)
            yield node
        self._count(damage)
        if damage.is_cut and damage.error and hasattr(self, "crawler"):
            damage.error.msg += ". The feed breaks off. To accept that, set iterator = 'xml'"
            raise damage.error

    def _register_namespaces(self, selector: Selector) -> None:
        for prefix, uri in dict(self.namespaces).items():
            selector.register_namespace(prefix, uri)


class CSVFeedSpider(_FeedSpider):
    """Calls ``parse_row`` with a dict for each row."""

    delimiter: str | None = None
    quotechar: str | None = None
    headers: Sequence[str] | None = None

    def parse_row(self, response: Response, row: dict[str, str]) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no parse_row(). Define it.")

    def parse_rows(self, response: Response) -> Any:
        rows = csviter(response, self.delimiter, self.headers, quotechar=self.quotechar)
        return self._parse_each(self.parse_row, response, rows)

    def _parse(self, response: Response, **kwargs: Any) -> Any:
        return self.parse_rows(self.adapt_response(response))
