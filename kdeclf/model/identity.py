"""This gives a model its id, which is the start of its file's checksum."""

from kdeclf.errors import ModelError
from kdeclf.model import container
from kdeclf.model.model import Model
from kdeclf.model.plain import to_plain

ID_LENGTH = 12
_KNOWN = "_model_id"
"""A model caches its id under this attribute. It is no field, so a changed copy of the model does not inherit it."""


def model_id(model: Model) -> str | None:
    """Return the id of the model's file, whether or not that has been written yet.

    A model has none if no file can hold it, which is the fault of a backend whose settings are not plain values.
    """
    if model.earlier_id is not None:
        return model.earlier_id
    if _KNOWN not in vars(model):
        try:
            content = to_plain(model)
        except ModelError:
            return None
        remember_checksum(model, container.checksum(content))
    return str(vars(model)[_KNOWN])


def remember_checksum(model: Model, checksum: str) -> None:
    """Give the model the id of the file with this checksum, so that it need not be computed again."""
    vars(model)[_KNOWN] = checksum[:ID_LENGTH]
