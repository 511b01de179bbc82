"""Answers queries on HTML: in one scan of the bytes where that is exact, and else from lxml's tree.

Theory of operation
-------------------
A scan needs its queries in advance, and a callback asks one at a time. So each callback has a
*lesson*: the queries that it has asked of earlier pages. They make the *plan* for the next one.

    Selector --> Page --> Reading --> Lesson --> Plan --> frostwork
                  '--> lxml's tree, built when the reading has no answer

A response has one ``Reading``, and each selector made from it a ``Page``, with a tree of its own.
An element that the scan has found is a ``Spot``, which can be looked up in the tree later on.

Four things keep the answers exactly the tree's:

- ``grammar`` admits only queries, and ``hazards`` only pages and versions of the libraries, on
  which the fuzzer finds no difference.
- The first pages of each plan, and a sample of the later ones, are read both ways and compared.
- Once a user holds an lxml element, the tree may change. So whatever was promised from it is looked
  up first, and from then on only the tree answers.
- Scanned HTML is never given out, as lxml spells it differently.
"""
