"""For the tests of a project's own commands, which build a parser with it."""

from argparse import HelpFormatter

from minicrawl._components.refusals import LeftOut


class ScrapyHelpFormatter(HelpFormatter):
    """minicrawl lays out its help as argparse does."""

    format_part_strings = LeftOut("Override format_help().")
