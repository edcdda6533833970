"""This module adds, replaces and forgets a model's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from kdeclf.columns.categories import Categories
from kdeclf.columns.schema import Schema
from kdeclf.columns.text import Text
from kdeclf.errors import ModelError
from kdeclf.messages import notices
from kdeclf.messages.wording import counted, listed, option
from kdeclf.model.model import Model
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.hashing import Hashes, hash_rows
from kdeclf.operations.describe import describe_model
from kdeclf.operations.fresh_kinds import with_fresh_kinds
from kdeclf.operations.id_lists import ids_to_forget
from kdeclf.operations.late_keys import late_names
from kdeclf.operations.learned import as_resaved, learned_before, twins
from kdeclf.operations.new_rows import Offer
from kdeclf.operations.refit import refit, table_of, weighted_up
from kdeclf.operations.spare_columns import Spare, are_a_fair_part, with_spare
from kdeclf.options.fitting import FitOptions
from kdeclf.rows.ids import Forgotten, id_key
from kdeclf.rows.rows import Rows
from kdeclf.tables.cells import keys_of
from kdeclf.training.labelling import MOST_UNLABELLED, with_classes
from kdeclf.training.thinning import draws_of, rates_of


def id_column(model: Model) -> str:
    """Return the name of the column by which rows are forgotten."""
    model.require_rows("forget rows", every=True)
    if model.schema.roles.id is None:
        raise ModelError(f"the model cannot forget rows: they have no ids.\nFit it again with {option('id')}.")
    return model.schema.roles.id


def update_model(
    model: Model, offer: Offer, forget: Sequence[str] = (), typed_labels: Mapping[str, object] | None = None
) -> tuple[Model, dict[str, Any]]:
    """Return the new model, and what `update --json` prints.

    An offered row is not added if its id is among those to forget.
    """
    old = model.require_rows("be updated")
    offered = offer.rows
    if offered:
        old = replace(old, classes=offered.classes)
        offered = replace(offered, positions=np.arange(len(offered)))
    if offered and old.draws is not None:
        offered = _drawn(old, offered, model.schema)
    keys, forgotten = ids_to_forget(forget, old, offer.rows, model.forgotten)
    unwanted = pd.Index(np.array(keys, object))
    rows, figures = _merged(model, old, offered, offer, unwanted)
    totals = np.append(model.class_counts, np.zeros(max(0, len(old.classes) - len(model.class_counts))))
    if offer.rows and old.draws is not None:
        # The rows that were not drawn are taken to be new as often as those that were.
        share = figures["added"] / len(offered) if offered else 1
        totals += share * np.bincount(offer.rows.labels, offer.rows.weights, len(old.classes))
        figures["added"] = round(share * len(offer.rows))
        figures["unchanged"] = len(offer.rows) - figures["added"] - figures["replaced"]
    spare = offer.spare
    unused = list(spare.unusable)
    if spare.cells and not are_a_fair_part(rows, np.asarray(rows.positions) >= 0):
        unused = [each.column.name for each in spare.choices] + unused
        spare = Spare()
    _tell(figures, unused)

    changed = bool(figures["added"] + figures["replaced"] + figures["forgotten"] + len(spare.choices))
    if changed:
        new = _fitted_again(model, rows, spare, totals, forgotten, typed_labels or {})
    elif forgotten is model.forgotten:
        new = model
    else:
        new = replace(model, forgotten=forgotten, earlier_id=None)
    figures |= _differences(model, new) | {"searched": changed, "stale": bool(unused)}
    return new, figures | describe_model(new)


def _tell(figures: dict[str, Any], unused: list[str]) -> None:
    """Report the ids that were not found, the rows that were kept out, and the columns that could not be used."""
    if unknown := figures["unknown_ids"]:
        notices.warn(
            "unknown-ids", f"the model does not hold {counted(len(unknown), 'id')} to forget: {listed(unknown)}."
        )
    if figures["kept_out"]:
        notices.note(f"kept out {counted(figures['kept_out'], 'row')} whose id was forgotten.")
    if unused:
        notices.warn(
            "unused-columns",
            f"the model holds no cells of {listed(unused)}, which these rows fill. Fit it again to use them.",
        )


def _merged(
    model: Model, old: Rows, offered: Rows | None, offer: Offer, unwanted: "pd.Index[Any]"
) -> tuple[Rows, dict[str, Any]]:
    """Return the old rows with the offered ones and without the `unwanted` ids. Also return how many were added,
    replaced, unchanged, forgotten and kept out.

    A row's position is the one that it has in the offer, or -1 if it is not there.
    """
    both = old.followed_by(offered) if offered else old
    is_old = np.arange(len(both)) < len(old)
    cells = _cell_hashes(both, model.schema) if both.ids else _lasting_hashes(both, model)
    contents = cells ^ hash_rows(np.column_stack([both.labels, both.weights]))
    ids = pd.Index(np.arange(len(both)) if both.ids is None else both.ids.map(id_key, object))
    codes = ids.factorize()[0]
    first_with_id = np.unique(codes, return_index=True)[1][codes]
    held = first_with_id < len(old)
    erased = ids.isin(unwanted)
    withdrawn = is_old & ~erased & ids.isin([*map(id_key, offer.withdrawn)])
    barred = ~is_old & (erased | model.forgotten.holds(list(map(str, ids))))
    erased |= barred
    if both.ids is None:
        same = learned_before(both, cells, contents, len(old))
    else:
        same = ~is_old & ~erased & held & (contents == contents[first_with_id])
    fresh = ~is_old & ~erased & ~same
    if offered:
        keys = contents if both.ids is None else codes
        positions = _positions_in_offer(np.asarray(offered.positions), keys, same)
    else:
        positions = np.full(len(both), -1)
    both = replace(both, positions=positions)
    staying = is_old & ~erased & ~withdrawn & ~ids.isin(ids[fresh])
    rows = both.take(np.flatnonzero(fresh | staying))
    pool, dropped = _pool(model, rows, offer.pool, unwanted)
    return replace(rows, pool=pool), {
        "added": int((fresh & ~held).sum()),
        "replaced": int((fresh & held | withdrawn).sum()),
        "unchanged": int(same.sum()),
        "forgotten": int((erased & is_old).sum()) + len(dropped),
        "kept_out": int(barred.sum()),
        "unknown_ids": unwanted[~unwanted.isin(ids) & ~unwanted.isin(dropped)].tolist(),
    }


def _positions_in_offer(offered: Ints, keys: Ints | Hashes, same: Mask) -> Ints:
    """Return the position in the offer of each old row, or -1, and then those of the `offered` rows.

    The mask `same` marks the offered rows that repeat an old row. That old row, which `keys` finds, takes its repeat's
    position.
    """
    old = len(keys) - len(offered)
    again = np.append(offered[same[old:]], -1)
    return np.append(again[twins(keys[same], keys[:old])], offered)


def _lasting_hashes(rows: Rows, model: Model) -> Hashes:
    """Return a hash of each row's cells that stays the same from one update to the next.

    It leaves out the columns that earlier rows lack, and whatever saving a table again may change.
    """
    late = late_names(model.findings)
    schema = model.schema
    if not set(schema.used_names) <= set(late):
        schema = replace(schema, columns=tuple(each for each in schema.columns if each.name not in late))
    columns = {name: as_resaved(rows.columns[name]) for name in schema.used_names}
    groups = None if schema.roles.group in late else rows.groups
    times = None if schema.roles.time in late else rows.times
    return _cell_hashes(replace(rows, columns=columns, groups=groups, times=times), schema)


def _cell_hashes(rows: Rows, schema: Schema) -> Hashes:
    """Return a hash of each row's features, group and time. It ignores the id, the label and the weight."""
    parts: list[Any] = [each for each in (rows.groups, rows.times) if each is not None]
    parts += [keys_of(rows.columns[feature.name]) for feature in schema.used]
    return hash_rows(np.nan_to_num(np.column_stack(parts), nan=np.inf))


def _fitted_again(
    model: Model, rows: Rows, spare: Spare, totals: Floats, forgotten: Forgotten, typed_labels: Mapping[str, object]
) -> Model:
    """Return the model of the merged rows, and warn of each column that it starts or stops using."""
    table = with_fresh_kinds(table_of(model, replace(rows, positions=None)), auto=not model.textbook)
    table = with_spare(table, spare, np.asarray(rows.positions))
    table = with_classes(table, known=model.labels)
    if rows.draws is not None:
        # The classes may have been renumbered or merged, so each row carries its part of its class's total.
        parts = (totals / np.bincount(rows.labels, minlength=len(totals)).clip(1))[rows.labels]
        table = weighted_up(table, np.bincount(table.rows.labels, parts).astype(float).round(6))
    table = replace(table, forgotten=forgotten, typed=model.typed.with_labels(typed_labels))
    new = refit(table, FitOptions.of(model.parameters | _priors_for(model, table.rows.classes)))
    still_read = (*new.schema.used_names, new.schema.roles.group)
    if lost := [name for name in model.schema.used_names if name not in still_read]:
        notices.warn("dropped-columns", f"{listed(lost)} no longer tells the rows apart, and is left out from now on.")
    if added := [name for name in new.schema.used_names if name not in model.schema.used_names]:
        notices.warn("added-columns", f"{listed(added)} had been left out, and is used now. Tables to score need it.")
    return new


def _pool(model: Model, rows: Rows, offered: Rows | None, unwanted: "pd.Index[Any]") -> tuple[Rows | None, list[str]]:
    """Return the rows that still have no label, once each, and the `unwanted` ids that were in the old pool."""
    if (old := rows.pool) is None:
        return None, []
    pool = old.followed_by(offered) if offered else old
    both = replace(pool, ids=None).followed_by(rows)
    keep = ~pd.Series(_cell_hashes(both, model.schema)).duplicated(keep="last").to_numpy()[: len(pool)]
    ids = pd.Index([] if pool.ids is None else pool.ids.map(id_key, object))
    if len(ids) and rows.ids is not None:
        keep &= ~ids.isin([*unwanted, *rows.ids.map(id_key, object)]) & ~model.forgotten.holds(list(map(str, ids)))
    kept = np.flatnonzero(keep)[-MOST_UNLABELLED:]
    return pool.take(kept) if len(kept) else None, unwanted[unwanted.isin(ids[: len(old)])].tolist()


def _drawn(old: Rows, new: Rows, schema: Schema) -> Rows:
    """Return the new rows that are kept when they are sampled at the same rates as the old ones were."""
    draws = draws_of(new, schema)
    return replace(new, draws=draws).take(draws <= rates_of(old, len(new.classes))[new.labels])


def _priors_for(model: Model, classes: list[str]) -> dict[str, Any]:
    """Return new `priors` if the user gave them by class and a class is now gone. They are scaled to sum to one."""
    if model.parameters["priors"] in ("empirical", "uniform") or set(model.labels) <= set(classes):
        return {}
    left = {
        label: float(prior) for label, prior in zip(model.labels, model.head.priors, strict=True) if label in classes
    }
    total = sum(left.values())
    return {"priors": {label: prior / total for label, prior in left.items()}} if total else {}


def _differences(old: Model, new: Model) -> dict[str, Any]:
    """Return the classes, levels and counts of words that the update added, and the classes that it lost.

    Levels and words that are gone are not named, or they would live on in logs.
    """
    old_levels = {each.name: each.every_level for each in old.schema.of_kind(Categories)}
    old_words = {each.name: each.words for each in old.schema.of_kind(Text)}
    levels = {}
    words = {}
    for each in new.schema.used:
        if isinstance(each, Categories):
            levels[each.name] = sorted({*each.every_level} - {"", *old_levels.get(each.name, ())})
        elif isinstance(each, Text):
            words[each.name] = len({*each.words} - {*old_words.get(each.name, ())})
    return {
        "new_classes": [label for label in new.labels if label not in old.labels],
        "lost_classes": [label for label in old.labels if label not in new.labels],
        "new_levels": {name: added for name, added in levels.items() if added},
        "new_words": {name: added for name, added in words.items() if added},
    }
