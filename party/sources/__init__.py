"""A site's table, from wherever it is stored, as Arrow batches under a job's names."""

from oddfellows.party.sources.options import Source
from oddfellows.party.sources.tables import check_dataset, check_table, open_table

__all__ = ["Source", "check_dataset", "check_table", "open_table"]
