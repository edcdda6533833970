"""The model file's format number, and the migrations from earlier ones."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kdeclf.model.container import pack_array

Plain = dict[str, Any]

# A released file must open, and answer the same, in every later release. To change what a file holds, or
# what a density computes from it:
#   1. raise FORMAT;
#   2. add to MIGRATIONS, under the old number, a function from the old contents to the new;
#   3. on release, write the new format's models with tests/compatibility/make.py, and leave the old ones;
#   4. describe the new keys in docs/model-file.md.
# The fields of the backends' settings, the kinds of column, Calibration and Holdout are keys of the file too.
FORMAT = 3


def _from_format_1(content: Plain) -> Plain:
    schema = content["schema"] | {"columns": [_column_from_format_1(each) for each in content["schema"]["columns"]]}
    members = [member | {"coordinates": None} for member in content["members"]]
    novelty = content["novelty"] | {"coordinates": pack_array(np.arange(content["sample"]["points"]["shape"][1]))}
    absent: Plain = {"typed_names": None, "target": {}, "profiles": None, "rows_per_group": 1.0}
    return content | absent | {"schema": schema, "members": members, "novelty": novelty}


def _column_from_format_1(column: Plain) -> Plain:
    kind, keys = {
        "numeric": ("numbers", ["fill"]),
        "elapsed time": ("elapsed", ["fill"]),
        "categorical": ("categories", ["levels", "spellings", "rare"]),
    }.get(column["role"], ("left out", []))
    matching = {"merges_numbers": True} if kind == "categories" else {}
    return {"kind": kind, "missing": column["gaps"], **matching} | {key: column[key] for key in ("name", "role", *keys)}


def _from_format_2(content: Plain) -> Plain:
    blend = {key: content[key] for key in ("members", "sharpness", "offsets", "holdout")}
    absent = dict.fromkeys(("later", "condensing", "cases", "row_counts")) | {"chosen_on": 0, "changed": 0}
    return content | absent | {"blend": blend, "schema": content["schema"] | {"clock": None}}


MIGRATIONS: dict[int, Callable[[Plain], Plain]] = {1: _from_format_1, 2: _from_format_2}
