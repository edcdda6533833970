"""This makes a checked model from the contents of a file, whichever release wrote it."""

from collections.abc import Callable
from dataclasses import replace

from kdeclf.model.checks import check_parts, check_scoring
from kdeclf.model.container import Plain
from kdeclf.model.identity import ID_LENGTH, remember_checksum
from kdeclf.model.migration import early, format_4
from kdeclf.model.migration.completion import with_estimates, with_profiles
from kdeclf.model.migration.rows import with_rows
from kdeclf.model.model import FORMAT, Model
from kdeclf.model.plain import from_plain

# A released file must open, and answer the same, in every later release. To change what a file holds, or
# what a density computes from it:
#   1. raise FORMAT in model.py;
#   2. add to MIGRATIONS, under the old number, a function from the old contents to the new;
#   3. on release, write the new format's models with tests/compatibility/make.py, and leave the old ones;
#   4. describe the new fields in docs/model-file.md.
# The fields of every dataclass in a model are keys of the file. A field that a file lacks takes its default, so a new
# field needs no migration if its default keeps the old answers.

MIGRATIONS: dict[int, Callable[[Plain], Plain]] = {
    1: early.from_format_1,
    2: early.from_format_2,
    3: early.from_format_3,
    4: format_4.from_format_4,
}


def checked_model(content: Plain) -> Model:
    """Return the model of these contents. Contents that no release wrote may raise an exception of any type."""
    checksum = content["checksum"]
    for number in range(content["format"], FORMAT):
        content = MIGRATIONS[number](content)
    if content["format"] <= 4:
        model = _completed(content)
    else:
        model = from_plain(content)
        check_parts(model)
    if model.format < FORMAT and model.earlier_id is None:
        model = replace(model, earlier_id=checksum[:ID_LENGTH])
    remember_checksum(model, checksum)
    check_scoring(model, keep_densities=True)
    return model


def _completed(content: Plain) -> Model:
    """Return a model of formats 1 to 4, with what has to be computed because its file does not hold it."""
    model = from_plain({key: part for key, part in content.items() if key != "cases"})
    model = with_rows(model, content["cases"])
    model = with_profiles(model)
    # Settings are fitted only once they are known to suit their rows.
    check_parts(model)
    return with_estimates(model)
