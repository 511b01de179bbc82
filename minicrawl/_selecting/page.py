"""One HTML page as its selectors see it. Its tree is built when something needs it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import TYPE_CHECKING, Any
from weakref import WeakMethod

from minicrawl._selecting.queries import Kind, Query, xpath_query
from minicrawl._selecting.tags import Tag, first_tag_in, tag_of

if TYPE_CHECKING:
    from minicrawl._selecting.reading import Reading

ITSELF = xpath_query(".")


class Spot:
    """An element, known as the so-manieth that a query finds in another.

    ``scanned`` is what the scan has of it, if anything: a row's columns, or its HTML inside a row.
    """

    __slots__ = ("index", "parent", "query", "scanned")

    def __init__(self, parent: Any, query: Any, index: int, scanned: Any) -> None:
        self.parent = parent
        self.query = query
        self.index = index
        self.scanned = scanned


ROOT = Spot(None, None, 0, None)


class Page:
    def __init__(self, parse: Callable[[], Any], reading: Reading | None) -> None:
        self._parse = parse
        self._reading = reading
        self._tree: Any = None
        self._is_exposed = False
        self._elements: dict[tuple[Spot, Query], list[Any] | None] = {}
        self._promises: list[WeakMethod[Callable[[], object]]] = []

    @property
    def is_scanned(self) -> bool:
        return self._reading is not None

    # The tree

    def element(self, node: Any) -> Any:
        """The lxml element, only to be read."""
        if type(node) is not Spot:
            return node
        if node is ROOT:
            if self._tree is None:
                self._tree = self._parse()
            return self._tree
        return self._elements_of(node.parent, node.query)[node.index]

    def _elements_of(self, parent: Spot, query: Query) -> list[Any]:
        elements = self._elements[parent, query]
        if elements is None:
            elements = self._elements[parent, query] = query.evaluate(self.element(parent))
        return elements

    def needs_tree(self, reason: str) -> None:
        if self._reading is not None:
            self._reading.needs_tree(reason)

    def expose(self, node: Any) -> Any:
        """The lxml element, for someone who may change the tree."""
        if not self._is_exposed:
            self._is_exposed = True
            self.needs_tree("root")
            self._reading = None
            for parent, query in self._elements:
                self._elements_of(parent, query)
            for promise in self._promises:
                keep = promise()
                if keep is not None:
                    keep()
        return self.element(node)

    @property
    def can_wait(self) -> bool:
        """Whether a query of the tree may be put off, until it is known how much of it is read."""
        return self._reading is None and not self._is_exposed

    def before_changes(self, method: Callable[[], object]) -> None:
        if self._promises and self._promises[-1]() is None:
            self._promises.pop()
        self._promises.append(WeakMethod(method))

    # Queries

    def select(self, node: Any, query: Query) -> Any:
        """What the query gives from there on, with a ``Spot`` or an lxml element for an element."""
        if self._reading is None or type(node) is not Spot:
            return query.evaluate(self.element(node))
        if query.is_absolute:
            node = ROOT
        scanned = self._scanned(self._reading, node, query)
        if query.kind is not Kind.ELEMENTS:
            if scanned is None or self._reading.is_checked:
                return self._compare(node, query, scanned)
            return scanned
        self._elements.setdefault((node, query), None)
        if scanned is None or self._reading.is_checked:
            count = len(self._elements_of(node, query))
            if scanned is not None and len(scanned) != count:
                self._reading.differed(query.text)
                scanned = None
            scanned = scanned or [None] * count
        return [Spot(node, query, index, each) for index, each in enumerate(scanned)]

    def _scanned(self, reading: Reading, spot: Spot, query: Query) -> Any:
        if spot is ROOT:
            place = reading.place_of((None, query))
            if place is None:
                return None
            if query.kind is Kind.ELEMENTS:
                return reading.scan.groups[place[0]]
            answer = query.read(reading.scan.page, place)
        elif spot.parent is ROOT:
            place = reading.place_of((spot.query, query))
            if place is None or spot.scanned is None:
                return None
            answer = query.read(spot.scanned, place)
        else:
            answer = None
        if answer is None:
            reading.needs_tree("unsupported_query")
        return answer

    def _compare(self, spot: Spot, query: Query, scanned: list[str] | None) -> Any:
        found = query.evaluate(self.element(spot))
        if self._reading and scanned is not None and scanned not in (found, [found]):
            self._reading.differed(query.text)
        return found

    def tag(self, node: Any) -> Tag:
        reading = self._reading
        if reading is None or type(node) is not Spot:
            return tag_of(self.element(node))
        if node is ROOT or not node.query.finds_written_tags:
            reading.needs_tree("unsupported_query")
            return tag_of(self.element(node))
        html = node.scanned
        if node.parent is ROOT:
            [html] = self._scanned(reading, node, ITSELF) or [None]
        scanned = None if html is None else first_tag_in(html)
        if scanned is None:
            reading.needs_tree("markup")
        elif not reading.is_checked:
            return scanned
        tag = tag_of(self.element(node))
        if scanned is not None and scanned.attributes != tag.attributes:
            reading.differed(node.query.text)
        return tag

    def table(self, rows: Query, columns: Sequence[Query]) -> list[Sequence[list[str]]] | None:
        """Each row's values for two columns or more. None unless the scan has them all."""
        reading = self._reading
        if reading is None:
            return None
        places = [reading.place_of((rows, column)) for column in columns]
        numbers = [place[0] for place in places if place]
        group = reading.place_of((None, rows))
        if group is None or len(numbers) < len(columns):
            return None
        table = list(map(itemgetter(*numbers), reading.scan.groups[group[0]]))
        if reading.is_checked:
            elements = rows.evaluate(self.element(ROOT))
            for number, column in enumerate(columns):
                values = [row[number] for row in table]
                if column.kind is Kind.VALUES and values != list(map(column.evaluate, elements)):
                    reading.differed(rows.text)
                    return None
        return table
