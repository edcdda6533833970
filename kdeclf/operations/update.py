"""Adding, replacing and forgetting a model's rows."""

import sys
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kdeclf.columns.cases import Cases
from kdeclf.columns.ids import id_key
from kdeclf.columns.labels import find_classes
from kdeclf.errors import ModelError, OptionError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed, option
from kdeclf.model.model import Model
from kdeclf.numerics.hashing import hash_rows
from kdeclf.operations.describe import describe_model
from kdeclf.operations.fit import check_decisions
from kdeclf.operations.learned import learned_before
from kdeclf.operations.new_cases import Given
from kdeclf.tables.cells import TextColumn
from kdeclf.training.choose import fit_model
from kdeclf.training.recipe import Recipe


def id_column(model: Model) -> str:
    if (name := model.require_cases("forget rows").roles["id"]) is None:
        raise ModelError(f"the model cannot forget rows: they have no ids.\nFit it again with {option('id')}.")
    return name


def update_model(model: Model, given: Given, forget: Sequence[str] = ()) -> tuple[Model, dict[str, Any]]:
    """The new model, and what `update --json` prints. An id to forget is not learned either."""
    old = model.require_cases("be updated")
    both, classes = (old.followed_by(given.cases), list(given.classes)) if given.cases else (old, model.classes)
    is_old, cells = np.arange(len(both)) < len(old), both.fingerprints(model.schema)
    prints = cells ^ hash_rows(np.column_stack([both.labels, both.weights]))
    ids = pd.Index(np.arange(len(both)) if both.ids is None else both.ids.map(id_key, object))
    wanted = pd.Index(np.array([*filter(None, map(id_key, forget))], object)).unique()
    erased, twins = ids.isin(wanted), ids.factorize()[0]
    twins = np.unique(twins, return_index=True)[1][twins]
    twins, withdrawn = (
        np.where(twins < len(old), twins, -1),
        is_old & ~erased & ids.isin([*map(id_key, given.withdrawn)]),
    )
    barred = ~is_old & (erased | old.were_forgotten(list(map(str, ids))))
    erased |= barred
    if both.ids is None:
        same = learned_before(both, prints, len(old))
    else:
        same = ~is_old & ~erased & (twins >= 0) & (prints == prints[twins])
    fresh = ~is_old & ~erased & ~same
    kept = np.flatnonzero(fresh | (is_old & ~erased & ~withdrawn & ~ids.isin(ids[fresh])))
    figures: dict[str, Any] = {
        "added": int((fresh & (twins < 0)).sum()),
        "replaced": int((fresh & (twins >= 0) | withdrawn).sum()),
        "unchanged": int(same.sum()),
        "forgotten": int((erased & is_old).sum()),
        "kept_out": int(barred.sum()),
        "unknown_ids": wanted[~wanted.isin(ids)].tolist(),
    }
    if unknown := figures["unknown_ids"]:
        notices.warn(f"the model does not hold {counted(len(unknown), 'id')} to forget: {listed(unknown)}.")
    if barred.any():
        notices.note(f"kept out {counted(figures['kept_out'], 'row')} whose id was forgotten.")
    if given.unused:
        notices.warn(
            f"the model holds no cells of {listed(given.unused)}, which these rows fill. Fit it again to use them."
        )
    changed = bool(figures["added"] + figures["replaced"] + figures["forgotten"])
    new = _on_cases(model, both.take(kept), classes) if changed else model
    if len(wanted):
        new = replace(new, cases=new.require_cases("forget rows").forgetting(wanted))
    return new, figures | _differences(model, new) | {
        "searched": changed,
        "stale": bool(given.unused),
    } | describe_model(new)


def _on_cases(model: Model, cases: Cases, classes: list[str]) -> Model:
    with notices.listening(notices.Listener()) if classes == model.classes else nullcontext():
        labels = TextColumn(cases.labels, classes)[np.arange(len(cases))]
        classes, numbers = find_classes(
            labels, cases.weights, "the updated model", cases.batch, model.schema.used, model.classes
        )
    cases = replace(cases, labels=numbers)
    try:
        parameters = model.parameters | _priors_without(model, set(model.classes) - set(classes))
        recipe = replace(Recipe.of(parameters), max_points=sys.maxsize)
        data = cases.dataset(model.schema, classes, model.plan.found)
        named: dict[str, Any] = {
            key: tuple(model.parameters.get(key) or ()) for key in ("features", "categorical", "text", "dates")
        }
        new = fit_model(replace(data, choices=replace(data.choices, **named)), recipe, warn=False)
    except OptionError as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(
            f"the options that the model was fitted with do not suit its new rows: {cause}\nFit it again with others."
        ) from None
    if lost := [name for name in model.schema.used_names if name not in (*new.schema.used_names, new.plan.group)]:
        notices.warn(f"{listed(lost)} no longer tells the rows apart, and is left out from now on.")
    kept = new.require_cases("be updated")
    typed = dict(zip(model.classes, model.typed_classes or (), strict=False))
    new = replace(
        new,
        cases=replace(
            cases,
            cells={name: cases.cells[name] for name in new.schema.used_names},
            groups=kept.groups,
            roles=cases.roles | {"group": new.plan.group},
        ),
        typed_classes=[typed[label] for label in classes] if typed.keys() >= set(classes) else None,
        schema=new.schema.remembering(model.schema.reading()),
        typed_names=model.typed_names,
        plan=replace(new.plan, known_groups=model.plan.known_groups) if model.plan.knows_no_group else new.plan,
        parameters=parameters,
    )
    check_decisions(new)
    return new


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
        "new_classes": [label for label in new.classes if label not in old.classes],
        "lost_classes": [label for label in old.classes if label not in new.classes],
        "new_levels": {name: found for name, found in levels.items() if found},
        "new_words": {name: found for name, found in words.items() if found},
    }
