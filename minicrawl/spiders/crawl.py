"""A spider that follows links by rules."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

from minicrawl._async.coroutines import as_async, is_async, is_pending, to_awaitable, to_deferred
from minicrawl.exceptions import ConfigurationError
from minicrawl.http import HtmlResponse, Request, Response
from minicrawl.link import Link
from minicrawl.linkextractors import LinkExtractor
from minicrawl.spiders import Spider
from minicrawl.spiders._output import as_stream

if TYPE_CHECKING:
    from minicrawl.interfaces import ICrawler

__all__ = ["CrawlSpider", "Rule"]

_ALL_LINKS = LinkExtractor()


class Rule:
    """Which links to take, and what to do with them. A function may be a method's name."""

    def __init__(
        self,
        link_extractor: Any = None,
        callback: Any = None,
        cb_kwargs: dict[str, Any] | None = None,
        follow: bool | None = None,
        process_links: Any = None,
        process_request: Any = None,
        errback: Any = None,
    ) -> None:
        self.link_extractor = link_extractor or _ALL_LINKS
        self.callback, self.errback, self.cb_kwargs = callback, errback, cb_kwargs or {}
        self.follow = not callback if follow is None else follow
        self.process_links = process_links or (lambda links: links)
        self.process_request = process_request or (lambda request, response: request)

    def _compile(self, spider: Spider) -> None:
        for role in ("callback", "errback", "process_links", "process_request"):
            name = getattr(self, role)
            if not isinstance(name, str):
                continue
            setattr(self, role, getattr(spider, name, None))
            if getattr(self, role) is None:
                problem = f"A rule's {role} is {name!r}, but {type(spider).__name__} has no such "
                if role.startswith("process"):
                    raise ConfigurationError(f"{problem}method. Correct the name.")
                spider.logger.warning("%smethod. The rule goes without one.", problem)


class CrawlSpider(Spider):
    """Applies ``rules`` to the start pages, and to the pages of every rule that follows."""

    rules: Sequence[Rule] = ()
    _follow_links = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._compile_rules()

    def _compile_rules(self) -> None:
        if isinstance(self.rules, Rule):
            raise ConfigurationError("rules must be a list or tuple. Put a comma after the Rule.")
        self._rules = [copy(rule) for rule in self.rules]
        for rule in self._rules:
            rule._compile(self)

    def _set_crawler(self, crawler: ICrawler) -> None:
        super()._set_crawler(crawler)
        self._follow_links = crawler.settings.getbool("CRAWLSPIDER_FOLLOW_LINKS")

    def parse_start_url(self, response: Response, **kwargs: Any) -> Any:
        """Override this to scrape the start pages."""
        return ()

    def process_results(self, response: Response, results: Any) -> Any:
        """Override this to change what a callback gave."""
        return results

    async def parse_with_rules(
        self, response: Response, callback: Any, cb_kwargs: dict[str, Any], follow: bool = True
    ) -> AsyncIterator[Any]:
        """What the callback gives, and then with ``follow`` the requests of the rules."""
        async for output in as_async(self._apply(response, callback, cb_kwargs, follow)):
            yield output

    def _parse(self, response: Response, **kwargs: Any) -> Any:
        return self._parse_response(response, self.parse_start_url, kwargs)

    # Requests name these two methods and hold the rule's number, so a job can store them.
    def _callback(self, response: Response, **kwargs: Any) -> Any:
        rule = self._rules[response.meta["rule"]]
        return self._parse_response(response, rule.callback, rule.cb_kwargs | kwargs, rule.follow)

    def _errback(self, failure: Any) -> Any:
        errback = self._rules[failure.request.meta["rule"]].errback
        return errback(failure) if errback else failure

    def _parse_response(
        self, response: Response, callback: Any, cb_kwargs: dict[str, Any], follow: bool = True
    ) -> Any:
        # A plain stream costs the middlewares much less than an async one.
        is_stock = type(self).parse_with_rules is CrawlSpider.parse_with_rules
        parse = self._apply if is_stock else self.parse_with_rules
        return parse(response, callback, cb_kwargs, follow)

    def _apply(self, response: Response, callback: Any, kwargs: Any, follow: bool) -> Any:
        def outputs(results: Any) -> Iterator[Any]:
            if callback:
                yield from as_stream(self.process_results(response, results or ()))  # type: ignore[misc]
            if follow and self._follow_links:
                yield from self._requests_to_follow(response) or ()

        async def later(results: Any) -> AsyncIterator[Any]:
            if is_pending(results):
                results = await to_awaitable(to_deferred(results))
            if is_async(results):
                results = [each async for each in results]
            for output in outputs(results):
                yield output

        results = callback(response, **kwargs) if callback else None
        return later(results) if is_pending(results) or is_async(results) else outputs(results)

    def _requests_to_follow(self, response: Response) -> Iterator[Request]:
        if not isinstance(response, HtmlResponse):
            return
        taken: set[Link] = set()
        for number, rule in enumerate(self._rules):
            links = rule.link_extractor.extract_links(response)
            if taken:
                links = [link for link in links if link not in taken]
            for link in rule.process_links(links) or ():
                if rule is not self._rules[-1]:
                    taken.add(link)
                try:
                    request = self._build_request(number, link)
                except ValueError as error:
                    self.logger.warning("Skipped a link of %s: %s", response.url, error)
                    continue
                if (request := rule.process_request(request, response)) is not None:
                    yield request

    def _build_request(self, rule_index: int, link: Link) -> Request:
        errback = self._errback if self._rules[rule_index].errback else None
        meta = {"rule": rule_index, "link_text": link.text}
        return Request(link.url, self._callback, errback=errback, meta=meta)
