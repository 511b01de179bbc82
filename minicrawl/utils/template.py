from minicrawl.commands._templates import render_templatefile, string_camelcase

__all__ = ["render_templatefile", "string_camelcase"]
