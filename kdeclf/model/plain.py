"""This turns a model into plain values, and back.

records.py does this for each part. This file deals with what the parts share, since a file holds that only once.
"""

from dataclasses import replace

from kdeclf.columns.schema import Schema
from kdeclf.densities.sample import Sample
from kdeclf.model.blend import Blend, Member, in_working_precision
from kdeclf.model.container import Plain, unpack_array
from kdeclf.model.head import Head, with_labels
from kdeclf.model.model import FORMAT, Model
from kdeclf.model.novelty import Novelty
from kdeclf.model.records import restored, restored_record, stored, stored_record
from kdeclf.numerics.scaling import Scaler
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import RowKind
from kdeclf.rows.weights import as_counts


def to_plain(model: Model) -> Plain:
    """Return the contents of the model's file, without the checksum."""
    heads = [_stored_head(head, model.has_tags) for head in model.heads]
    rows = None if model.rows is None else _stored_rows(model.rows)
    return stored_record(model, heads=heads, rows=rows, format=FORMAT)


def from_plain(content: Plain) -> Model:
    """Return the model, unchecked. Contents that `to_plain` did not give may raise an exception of any type."""
    schema = restored(Schema, content["schema"])
    sample = restored_record(Sample, content["sample"], levels=schema.levels)
    textbook = content["backend"] != "auto"
    return restored_record(
        Model,
        {key: part for key, part in content.items() if key != "checksum"},
        schema=schema,
        sample=sample,
        heads=tuple(_restored_head(head, sample, textbook) for head in content["heads"]),
        novelty=restored_record(Novelty, content["novelty"], sample=sample),
        rows=None if content["rows"] is None else _restored_rows(content["rows"]),
    )


def _stored_head(head: Head, of_tag: bool) -> Plain:
    """Return the head as plain values, with each distinct sample stored only once.

    A blend's "sample" is None if it is the head's. Otherwise it is the kind of row of an earlier blend that has the
    same sample, or else the sample itself.
    """
    blends = {}
    owners = {id(head.sample.points): None}
    for kind in (kind for kind in RowKind if kind in head.blends):
        sample = head.blends[kind].sample
        shared = id(sample.points) in owners
        blends[stored(kind)] = stored_record(
            head.blends[kind], sample=owners[id(sample.points)] if shared else stored(sample)
        )
        owners.setdefault(id(sample.points), stored(kind))
    has_own_sample = of_tag and head.tagged is None
    return stored_record(head, blends=blends, sample=stored(head.sample) if has_own_sample else None)


def _restored_head(plain: Plain, model_sample: Sample, textbook: bool) -> Head:
    usual = in_working_precision(_sample_of_head(plain, model_sample), textbook)
    blends: dict[RowKind, Blend] = {}
    for kind, blend in plain["blends"].items():
        if isinstance(source := blend.get("sample"), dict):
            sample = in_working_precision(restored_record(Sample, source, levels=usual.levels), textbook)
        else:
            sample = usual if source is None else blends[source].sample
        blends[RowKind(kind)] = _restored_blend(blend, sample)
    return restored_record(Head, {key: part for key, part in plain.items() if key != "sample"}, blends=blends)


def _sample_of_head(plain: Plain, model_sample: Sample) -> Sample:
    if plain["sample"] is not None:
        return restored_record(Sample, plain["sample"], levels=model_sample.levels)
    if plain["tagged"] is not None:
        return with_labels(model_sample, unpack_array(plain["tagged"]))
    return model_sample


def _restored_blend(plain: Plain, sample: Sample) -> Blend:
    # Members whose scalers are equal get the same one, so that scoring scales each row once.
    stored_scalers = [member["scaler"] for member in plain["members"]]
    scalers = [restored(Scaler, scaler) for scaler in stored_scalers]
    members = tuple(
        restored_record(Member, member, scaler=scalers[stored_scalers.index(member["scaler"])])
        for member in plain["members"]
    )
    return restored_record(Blend, plain, members=members, sample=sample)


def _stored_rows(rows: Rows) -> Plain:
    by_name = {name: rows.columns[name] for name in sorted(rows.columns)}
    pool = None if rows.pool is None else _stored_rows(rows.pool)
    return stored_record(replace(rows, columns=by_name), pool=pool)


def _restored_rows(plain: Plain) -> Rows:
    weights = unpack_array(plain["weights"])
    pool = None if plain["pool"] is None else _restored_rows(plain["pool"])
    return restored_record(Rows, plain, weights=weights, counts=as_counts(weights), pool=pool)
