"""How many populations are in a table of markers, and how many rows it takes to tell.

Names load on first use, so that `mixcount --help` does not wait for pandas or numba.
The list of public names is `__init__.pyi`, which editors and type checkers read too.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
