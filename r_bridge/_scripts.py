"""Call the functions that the scripts in the directory R define."""

from functools import partial
from pathlib import Path

from brd_anndata._r.convert import call_function

call_r = partial(call_function, Path(__file__).with_name("R"))
