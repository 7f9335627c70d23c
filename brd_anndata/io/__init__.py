"""Read studies, gene sets and DAVID's reports, and write what DAVID and GSEA take."""

from .._formats.david_chart import read_david
from .._formats.gmt import read_gmt, write_gmt
from .._formats.read import read
from .._report import write_david
from ._report import write_report
from ._rnk import write_rnk

__all__ = ["read", "read_david", "read_gmt", "write_david", "write_gmt", "write_report", "write_rnk"]
