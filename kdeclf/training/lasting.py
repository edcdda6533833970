"""This file measures how much a later row of a known unit should owe to the familiar blend.

A customer's taste lasts, so the customer's old rows help. But every customer who is still there has not yet left, so
old rows labelled "stayed" say nothing. Only going forward in time can tell the two cases apart.
"""

from dataclasses import replace

import numpy as np

from kdeclf.model.blend import Blend
from kdeclf.numerics.arrays import Floats
from kdeclf.numerics.probability import bayes, log
from kdeclf.numerics.threads import map_pieces
from kdeclf.rows.split import Fold
from kdeclf.training.encoding import Encoding
from kdeclf.training.forward import encoded_forward, score_forward
from kdeclf.training.out_of_fold import OutOfFold

WEIGHTS = np.linspace(0, 1, 21)
"""These weights for the familiar blend are tried."""
LEAST_GAIN = 4.0
"""The best weight must beat weight 0 by this much in summed held-out log likelihood. Less could be luck."""


def with_lasting(
    familiar: Blend, later: Blend, scored: OutOfFold, encoding: Encoding, seed: int
) -> tuple[float, Blend]:
    """Return the familiar blend's weight for a later row of a known unit, and the later blend.

    The later blend's held-out scores are mixed with the familiar blend's by that weight.
    """
    known = np.concatenate([np.empty(0, bool), *(fold.familiar for fold in scored.forward)])
    if not known.any() or encoding.rows.support is not None:
        return 0.0, later

    def familiar_posterior(fold: Fold) -> Floats:
        tested = score_forward(familiar.members, None, seed, encoded_forward(encoding, fold, fold.past_by_rows))
        posterior = np.exp(bayes(familiar.log_ratio(tested.scores, tested.priors), tested.priors))
        return np.asarray(posterior[tested.rows.argsort()])

    held = later.holdout
    parts = zip(map_pieces(familiar_posterior, scored.split.forward), scored.forward, strict=True)
    # The two encodings order a fold's rows differently, so the posteriors are put in the later blend's order.
    remembered = np.vstack([posterior[fold.rows.argsort().argsort()] for posterior, fold in parts])
    cautious = np.exp(held.log_posterior)
    shift = (remembered - cautious) * known[:, None]
    truth = np.arange(len(known)), held.labels
    true_class_by_weight = cautious[truth] + WEIGHTS[:, None] * shift[truth]
    likelihoods = np.log(true_class_by_weight.clip(1e-12)) @ held.counts
    if likelihoods.max() - likelihoods[0] < LEAST_GAIN:
        return 0.0, later
    weight = float(WEIGHTS[likelihoods.argmax()])
    return weight, replace(later, holdout=replace(held, log_posterior=log((cautious + weight * shift).clip(0, 1))))
