from minicrawl._parsing.records import csviter, xmliter_lxml

__all__ = ["csviter", "xmliter_lxml"]
