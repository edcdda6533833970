"""The column that names each row."""

import re

import numpy as np
import pandas as pd

from kdeclf.messages.wording import or_skip, quoted
from kdeclf.numerics.arrays import Mask
from kdeclf.tables.batch import Batch
from kdeclf.tables.names import unescaped


def id_key(text: str) -> str:
    """One gap turns a frame's whole numbers to floats, and a spreadsheet formats them, so 7.0 and +7 are the id 7."""
    text = unescaped(text.strip())
    whole = ("." in text or "+" in text) and re.fullmatch(r"(?:\+|(-))?(\d+)(?:\.0+)?", text)
    return "".join(whole.groups("")) if whole else text


def check_ids(batch: Batch, name: str, rows: Mask) -> None:
    """Flag those of the rows whose id is missing, or repeats an earlier one."""
    column, declared = batch.text(name), {"", *batch.origin.numerals.declared_missing}
    keys = pd.Series(column.map(id_key, object)).where(rows)
    missing = keys.isin(declared).to_numpy()
    batch.flag(missing, lambda _: f"the id is missing.\n{or_skip('Fill it in')}", name.strip())

    def repeated(row: int) -> str:
        first = batch.origin.cell(int(batch.lines[np.argmax(keys == keys[row])]))
        return f"{quoted(column.at(row))} is already the id of {first}.\n{or_skip('Give each row its own id')}"

    batch.flag(keys.duplicated().to_numpy() & rows & ~missing, repeated, name.strip())
