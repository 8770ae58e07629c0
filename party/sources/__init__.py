"""A site's table, from wherever it is stored, as Arrow batches under a job's names.

A reader yields a source's own cells. `preparing` cleans and checks them, the job encodes them,
and `spool` keeps the result for later passes.
"""

from oddfellows.party.sources.options import Source, anchored
from oddfellows.party.sources.tables import check_dataset, check_table, open_table

__all__ = ["Source", "anchored", "check_dataset", "check_table", "open_table"]
