"""This lists the kinds of column that a model file may name."""

from kdeclf.columns.amounts import Amounts
from kdeclf.columns.categories import Categories
from kdeclf.columns.codes import Codes
from kdeclf.columns.column import Column
from kdeclf.columns.legacy import LEGACY_KINDS
from kdeclf.columns.numbers import Numbers
from kdeclf.columns.split_dates import SplitDate
from kdeclf.columns.text import Text
from kdeclf.columns.times_of_day import Duration, TimeOfDay
from kdeclf.columns.timestamps import Elapsed, Timestamp
from kdeclf.columns.vector import Vector

CURRENT_KINDS = (
    Column,
    Numbers,
    Amounts,
    Elapsed,
    Timestamp,
    SplitDate,
    TimeOfDay,
    Duration,
    Categories,
    Codes,
    Text,
    Vector,
)
"""These are the kinds that a fit chooses among."""
KINDS: dict[str, type[Column]] = {kind.kind: kind for kind in (*CURRENT_KINDS, *LEGACY_KINDS)}
"""This holds each kind, under the name that stands for it in a file."""
