"""Pure functions from one Arrow column, of any type, to NumPy.

A cell's encoding depends on that cell and its declaration alone, and no cell can make one raise:
what does not parse is (other). The same value encodes alike from every type that can hold it.
"""

from oddfellows.algorithms.encoding.categories import codes
from oddfellows.algorithms.encoding.cells import ids
from oddfellows.algorithms.encoding.numeric import Numbers, numbers, vectors

__all__ = ["Numbers", "codes", "ids", "numbers", "vectors"]
