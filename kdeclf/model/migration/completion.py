"""This computes the parts of a model that earlier formats did not store."""

from dataclasses import replace

import numpy as np

from kdeclf.drift.profiles import Profile, profiles_of
from kdeclf.model.head import Head
from kdeclf.model.model import Model
from kdeclf.numerics.scaling import Scaler


def with_estimates(model: Model) -> Model:
    """Return the model with each member fitted once. Up to format 4, a file held only the members' settings."""
    return replace(model, heads=tuple(map(_fitted, model.heads)))


def _fitted(head: Head) -> Head:
    return replace(head, blends={kind: blend.fitted_to(blend.sample) for kind, blend in head.blends.items()})


def with_profiles(model: Model) -> Model:
    """Return the model with drift profiles. Format 1 had none, and those of format 2 lacked rare levels and times."""
    if model.format > 2 or (model.profiles and model.condensed):
        return model
    if model.condensed:
        return replace(model, profiles=_profiles_of_representatives(model))
    independent_rows = model.sample.independent_rows / model.rows_per_group
    return replace(model, profiles=profiles_of(model.schema, model.sample, independent_rows))


def _profiles_of_representatives(model: Model) -> tuple[Profile, ...]:
    """Return profiles that are blurred by the spread that condensing removed. Novelty's scale has the whole spread."""
    sample = model.sample
    whole_spread = model.novelty.scaler.spreads
    varies = np.ptp(sample.points, axis=0) > 0
    kept_spread = Scaler.fit("clipped", sample.points, sample.counts, sample.numeric).spreads * varies
    lost_spread = (
        whole_spread * np.sqrt((1 - np.square((kept_spread / whole_spread).clip(max=1))).clip(0.01)) * sample.numeric
    )
    pairs = zip(profiles_of(model.schema, sample, float(len(sample))), lost_spread, strict=False)
    return tuple(replace(profile, blur=1.5 * float(blur), same_time=1.0) for profile, blur in pairs)
