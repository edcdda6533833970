"""This file estimates how likely each token of a text is to tell anything about the class.

Most words are filler, whose counts favour some class by chance, and together they would drown the few that tell. So
each token is taken to be one of two sorts. A telling token has class shares of its own, which are drawn from a
Dirichlet distribution around the priors. Filler falls in the classes as their priors do. A pair is also filler if it
falls as one of its words does, since "prime minister" then adds nothing to "minister".

The share of tokens that are telling is estimated from the counts themselves, by expectation maximisation.
"""

import numpy as np

from kdeclf.numerics.arrays import Floats, Ints

ROUNDS = 30
"""Expectation maximisation runs for this many rounds."""
LEAST_CHANCE = 0.01
"""Even plain filler keeps a little weight, since a cell with no log odds at all counts as unknown."""


def chances_of_telling(counts: Floats, priors: Floats, concentration: float, pairs: Ints) -> Floats:
    """Return, for each token, the probability that it is telling.

    `counts` is tokens x classes, and `concentration` is that of the Dirichlet distribution. Each row of `pairs` holds
    the positions of a pair and of its two words.
    """
    from scipy.special import gammaln

    totals = counts.sum(axis=1)
    expected = concentration * priors
    tokens, classes = np.nonzero(counts)
    observed = counts[tokens, classes]

    def by_token(values: Floats) -> Floats:
        return np.bincount(tokens, values, len(counts)).astype(float)

    # These are the log likelihoods of each token's counts.
    if_telling = by_token(gammaln(observed + expected[classes]) - gammaln(expected)[classes])
    if_telling -= gammaln(totals + concentration) - gammaln(concentration)
    if_filler = by_token(observed * np.log(priors)[classes])
    is_pair = np.zeros(len(counts), bool)
    is_pair[pairs[:, 0]] = True
    for side in (1, 2):
        word_of = np.arange(len(counts))
        word_of[pairs[:, 0]] = pairs[:, side]
        words = word_of[tokens]
        shares = (counts[words, classes] + expected[classes]) / (totals[words] + concentration)
        if_as_its_word = by_token(observed * np.log(shares))
        if_filler[is_pair] = np.maximum(if_filler, if_as_its_word)[is_pair]

    bayes_factors = np.exp((if_telling - if_filler).clip(-50, 50))
    chances = np.empty(len(counts))
    for sort in (is_pair, ~is_pair):
        # A token that was met once says nothing of how many are telling.
        chances[sort] = _posterior(bayes_factors[sort], _telling_share(bayes_factors[sort & (totals > 1)]))
    return chances.clip(LEAST_CHANCE)


def _telling_share(factors: Floats) -> float:
    """Return the estimated share of telling tokens among those with these Bayes factors."""
    share = 0.5
    for _ in range(ROUNDS):
        share = float(_posterior(factors, share).sum() + 0.5) / (len(factors) + 1)
    return share


def _posterior(factors: Floats, share: float) -> Floats:
    """Return each token's probability of being telling, given its Bayes factor and the share that are telling."""
    return share * factors / (share * factors + 1 - share)
