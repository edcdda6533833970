"""Adding, replacing and forgetting a model's rows."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kdeclf.columns.cases import Cases
from kdeclf.columns.dataset import MOST_UNLABELLED
from kdeclf.columns.ids import id_key
from kdeclf.columns.labels import find_classes
from kdeclf.columns.structure import group_keys
from kdeclf.errors import ModelError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed, option
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import hash_rows
from kdeclf.operations.describe import describe_model
from kdeclf.operations.learned import learned_before
from kdeclf.operations.new_cases import Given
from kdeclf.operations.refit import dataset_from, refitted
from kdeclf.options.fitting import FitOptions
from kdeclf.tables.cells import TextColumn
from kdeclf.training.thinning import draws_of, rates_of, thinned


def id_column(model: Model) -> str:
    if (name := model.require_cases("forget rows", every=True).roles["id"]) is None:
        raise ModelError(f"the model cannot forget rows: they have no ids.\nFit it again with {option('id')}.")
    return name


def update_model(model: Model, given: Given, forget: Sequence[str] = ()) -> tuple[Model, dict[str, Any]]:
    """The new model, and what `update --json` prints. An id to forget is not learned either."""
    old = model.require_cases("be updated")
    classes, offered = list(given.classes or model.case_classes), given.cases
    if offered and old.draws is not None:
        offered = _drawn(old, offered, len(classes))
    wanted = pd.Index(np.array([*filter(None, map(id_key, forget))], object)).unique()
    cases, figures = _merged(model, old, offered, given, wanted)
    totals = np.append(model.class_counts, np.zeros(max(0, len(classes) - len(model.classes))))
    if given.cases and old.draws is not None:
        # The rows that were not drawn are taken to be new as often as those that were.
        share = figures["added"] / len(offered) if offered else 1
        totals += share * np.bincount(given.cases.labels, given.cases.weights, len(classes))
        figures["added"] = round(share * len(given.cases))
        figures["unchanged"] = len(given.cases) - figures["added"] - figures["replaced"]
    if unknown := figures["unknown_ids"]:
        notices.warn(f"the model does not hold {counted(len(unknown), 'id')} to forget: {listed(unknown)}.")
    if figures["kept_out"]:
        notices.note(f"kept out {counted(figures['kept_out'], 'row')} whose id was forgotten.")
    if given.unused:
        notices.warn(
            f"the model holds no cells of {listed(given.unused)}, which these rows fill. Fit it again to use them."
        )
    changed = bool(figures["added"] + figures["replaced"] + figures["forgotten"])
    new = _on_cases(model, cases, classes, totals) if changed else model
    if len(wanted):
        new = replace(new, cases=new.require_cases("forget rows").forgetting(wanted))
    figures |= _differences(model, new) | {"searched": changed, "stale": bool(given.unused)}
    return new, figures | describe_model(new)


def _merged(
    model: Model, old: Cases, offered: Cases | None, given: Given, wanted: "pd.Index[Any]"
) -> tuple[Cases, dict[str, Any]]:
    """The cases to keep when these are offered and the `wanted` ids forgotten, and how many fared in each way."""
    both = old.followed_by(offered) if offered else old
    is_old, cells = np.arange(len(both)) < len(old), both.fingerprints(model.schema)
    prints = cells ^ hash_rows(np.column_stack([both.labels, both.weights]))
    ids = pd.Index(np.arange(len(both)) if both.ids is None else both.ids.map(id_key, object))
    erased, codes = ids.isin(wanted), ids.factorize()[0]
    first = np.unique(codes, return_index=True)[1][codes]
    held, withdrawn = first < len(old), is_old & ~erased & ids.isin([*map(id_key, given.withdrawn)])
    barred = ~is_old & (erased | old.were_forgotten(list(map(str, ids))))
    erased |= barred
    if both.ids is None:
        same = learned_before(both, prints, len(old))
    else:
        same = ~is_old & ~erased & held & (prints == prints[first])
    fresh = ~is_old & ~erased & ~same
    cases = both.take(np.flatnonzero(fresh | (is_old & ~erased & ~withdrawn & ~ids.isin(ids[fresh]))))
    pool, dropped = _pool(model, cases, given.pool, wanted)
    return replace(cases, pool=pool), {
        "added": int((fresh & ~held).sum()),
        "replaced": int((fresh & held | withdrawn).sum()),
        "unchanged": int(same.sum()),
        "forgotten": int((erased & is_old).sum()) + len(dropped),
        "kept_out": int(barred.sum()),
        "unknown_ids": wanted[~wanted.isin(ids) & ~wanted.isin(dropped)].tolist(),
    }


def _on_cases(model: Model, cases: Cases, classes: list[str], totals: Floats) -> Model:
    """The model fitted again. It keeps the cases with their own names, and only the columns that are still used."""
    numbers: Ints
    if model.tags:
        present, numbers = np.unique(cases.labels, return_inverse=True)
        classes, priors = [classes[label] for label in present], {}
    else:
        with notices.listening(notices.Listener()) if classes == model.classes else nullcontext():
            labels = TextColumn(cases.labels, classes)[np.arange(len(cases))]
            schema, where = model.schema, "the updated model"
            classes, numbers = find_classes(
                labels, cases.weights, where, cases.batch, schema.used, model.classes, order=schema.label_order
            )
        each = (totals / np.bincount(cases.labels, minlength=len(totals)).clip(1))[cases.labels]
        totals = np.bincount(numbers, each).astype(float).round(6)
        priors = _priors_without(model, set(model.classes) - set(classes))
    cases = replace(cases, labels=numbers)
    new = refitted(model, dataset_from(model, cases, classes, totals), FitOptions.of(model.parameters | priors))
    if lost := [name for name in model.schema.used_names if name not in (*new.schema.used_names, new.plan.group)]:
        notices.warn(f"{listed(lost)} no longer tells the rows apart, and is left out from now on.")
    if (group := new.plan.group) and group in cases.cells and cases.groups is None:
        cases = replace(cases, groups=group_keys(cases.batch, group).view(np.int64))
    kept = replace(cases.only(new.schema.used_names), roles=cases.roles | {"group": group})
    row_counts = None if cases.draws is None else totals
    return replace(new, cases=thinned(kept) if new.condensed and not new.tags else kept, row_counts=row_counts)


def _pool(model: Model, cases: Cases, offered: Cases | None, wanted: "pd.Index[Any]") -> tuple[Cases | None, list[str]]:
    """The rows that still have no label, once each, and those of the `wanted` ids that were among them."""
    if (old := cases.pool) is None:
        return None, []
    pool = old.followed_by(offered) if offered else old
    both = replace(pool, ids=None).followed_by(cases)
    keep = ~pd.Series(both.fingerprints(model.schema)).duplicated(keep="last").to_numpy()[: len(pool)]
    ids = pd.Index([] if pool.ids is None else pool.ids.map(id_key, object))
    if len(ids) and cases.ids is not None:
        keep &= ~ids.isin([*wanted, *cases.ids.map(id_key, object)]) & ~cases.were_forgotten(list(map(str, ids)))
    rows = np.flatnonzero(keep)[-MOST_UNLABELLED:]
    return pool.take(rows) if len(rows) else None, wanted[wanted.isin(ids[: len(old)])].tolist()


def _drawn(old: Cases, new: Cases, classes: int) -> Cases:
    """The rows that a sample like the old one would keep."""
    draws = draws_of(new)
    return replace(new, draws=draws).take(np.flatnonzero(draws <= rates_of(old, classes)[new.labels]))


def _priors_without(model: Model, lost: set[str]) -> dict[str, Any]:
    """Those that were given for each class are shared out among the classes that are left."""
    left = {label: float(prior) for label, prior in zip(model.classes, model.priors, strict=True) if label not in lost}
    if not lost or model.parameters["priors"] in ("empirical", "uniform") or not (total := sum(left.values())):
        return {}
    return {"priors": {label: prior / total for label, prior in left.items()}}


def _differences(old: Model, new: Model) -> dict[str, Any]:
    """Levels and words that are gone are not named, or they would live on in logs."""
    before = {each.name: each for each in old.schema.used}
    levels = {each.name: sorted({*each.every_level} - {"", *before[each.name].every_level}) for each in new.schema.used}
    words = {each.name: len({*each.words} - {*before[each.name].words}) for each in new.schema.used}
    return {
        "new_classes": [label for label in new.labels if label not in old.labels],
        "lost_classes": [label for label in old.labels if label not in new.labels],
        "new_levels": {name: found for name, found in levels.items() if found},
        "new_words": {name: found for name, found in words.items() if found},
    }
