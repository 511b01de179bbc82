from minicrawl.records import csviter, xmliter_lxml

__all__ = ["csviter", "xmliter_lxml"]
