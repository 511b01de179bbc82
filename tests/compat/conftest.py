from minicrawl.compat import install

install()
