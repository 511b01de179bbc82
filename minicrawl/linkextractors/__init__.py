"""Finding the links of a page that are worth following."""

from minicrawl.linkextractors.lxmlhtml import IGNORED_EXTENSIONS
from minicrawl.linkextractors.lxmlhtml import LxmlLinkExtractor as LinkExtractor

__all__ = ["IGNORED_EXTENSIONS", "LinkExtractor"]
