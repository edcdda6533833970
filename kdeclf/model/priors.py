"""This reads priors and costs as the user gives them, and checks them against a model's classes."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from kdeclf.errors import DataError, KdeclfError, OptionError
from kdeclf.messages.wording import listed, option, quoted
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.options.deciding import PriorChoice
from kdeclf.options.text import split_list
from kdeclf.rows.labels import ClassFinder
from kdeclf.tables.batch import Batch
from kdeclf.tables.keys import Key
from kdeclf.tables.parsers import parse_numbers
from kdeclf.tables.table import Request, Table


def parse_priors(choice: PriorChoice, classes: Sequence[str], empirical: Floats) -> Floats:
    """Return each class's prior, from "empirical", "uniform", a text such as "a=0.2,b=0.8", or a mapping."""
    if choice == "empirical":
        return empirical
    if choice == "uniform":
        return np.full(len(classes), 1 / len(classes))
    pairs: list[tuple[str, object]]
    if isinstance(choice, str):
        pairs = [item.rpartition("=")[::2] for item in split_list(choice)]
    else:
        pairs = [(str(label), p) for label, p in choice.items()]
    if not pairs or not all(label for label, _ in pairs):
        raise OptionError(
            f"{option('priors')} {quoted(str(choice))} is not understood.\n"
            f"Give empirical, uniform, or class=probability for each of {listed(classes, 30)}."
        )
    priors = np.empty(len(classes))
    values = [_probability(*pair) for pair in pairs]
    priors[_places([label for label, _ in pairs], classes, option("priors"), OptionError)] = values
    # Thirds cannot be typed exactly.
    if abs(priors.sum() - 1) > 0.0101:
        raise OptionError(f"{option('priors')} add up to {priors.sum():g}. They must add up to 1.")
    return priors / float(priors.sum())


def _probability(label: str, value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not 0 <= number <= 1:
        raise OptionError(
            f"{option('priors')}: {quoted(str(value))} for {quoted(label)} is not a probability between 0 and 1."
        )
    return number


def read_costs(table: Table, classes: Sequence[str]) -> Floats:
    """Return true classes x predicted classes of costs, in the model's order. A negative cost is a benefit.

    Classes may be numbers, so the header could not be told from the costs by its looks: it is the table's first row.
    """
    keys = [Key(name) for name in table.names]
    whole = table.whole(Request(verbatim={key: position for position, key in enumerate(keys)}, totals=False))
    _stop_at_fault(whole)
    corner, *cost_keys = keys
    header = [whole.text(key).at(0) for key in cost_keys]
    predicted = _places(header, classes, f"the header of {table.name}", DataError)
    body = whole.take(np.arange(len(whole)) > 0)
    true = _places(body.text(corner).map(str, object), classes, f"the first column of {table.name}", DataError)
    costs = np.empty((len(classes), len(classes)))
    for key, label, place in zip(cost_keys, header, predicted, strict=True):
        # Messages name a column by its class, since the table's own names are only numbers.
        costs[true, place] = body.accept(parse_numbers(body, key), Key(label.strip()))
        body.flag(np.isnan(costs[true, place]), lambda _: "the cost is empty.", label)
    _stop_at_fault(body)
    return costs


def _stop_at_fault(batch: Batch) -> None:
    """Raise a DataError if the batch has a fault. Its usual advice is dropped, since those flags do not apply here."""
    if batch.fault:
        raise DataError(batch.fault[1].partition("\n")[0] + "\nEach class needs one cost in every row.")


def _places(labels: Iterable[str], classes: Sequence[str], where: str, error: type[KdeclfError]) -> Ints:
    """Return each label's position among the classes. Raise `error` unless every class is named exactly once."""
    finder = ClassFinder(classes)
    valid = f"The classes are {listed(classes, 30)}."
    places: list[int] = []
    for label in labels:
        place = finder.find(label)
        if place is None or place in places:
            fault = ", which is not a class" if place is None else " twice"
            raise error(f"{where} names {quoted(label)}{fault}.\n{valid}")
        places.append(place)
    if left_out := [label for place, label in enumerate(classes) if place not in places]:
        raise error(f"{where} leaves out {listed(left_out)}.\n{valid}")
    return np.array(places)
