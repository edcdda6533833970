"""This stage joins the members of each split into a blend.

Random folds reward a member for remembering particular days. So the members for later rows are tuned on whole
stretches of time held out. Their powers are fitted to those stretches together with the forward folds, and only the
forward folds are kept as the held-out scores.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kdeclf.columns.history import LAST
from kdeclf.model.blend import Blend, Holdout
from kdeclf.numerics.arrays import Floats, Ints, Mask
from kdeclf.numerics.probability import bayes, reweight
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Scheme, Split
from kdeclf.training.blending import blend
from kdeclf.training.forward import ForwardScores
from kdeclf.training.members.later import RECENT_CELLS
from kdeclf.training.out_of_fold import OutOfFold
from kdeclf.training.questions import Question
from kdeclf.training.splits import FEWEST_FELLOWS

NO_OFFSETS = 1e4
"""This penalty holds the class offsets at zero. The classes' shares in one stretch say nothing of those in the next."""


def join_members(question: Question, scored: OutOfFold) -> Blend:
    """Return the blend of one split's members, with held-out scores that no choice of its own has flattered."""
    labels = question.rows.labels
    if scored.split.share is None:
        joined = question.lineup.join(scored.candidates, scored.validation)
        forward = [bayes(joined.log_ratio(fold.scores, fold.priors), fold.priors) for fold in scored.forward]
    else:
        joined, forward = _with_forward_folds(scored, question.rows)
    if not forward:
        return replace(joined, holdout=replace(joined.holdout, scheme=scored.split.scheme))
    rows = _rows_of(scored.forward)
    counts = np.concatenate([fold.counts for fold in scored.forward])
    kept = _of_the_kind(scored.split, rows, question.rows)
    held = Holdout(np.vstack(forward)[kept], labels[rows[kept]], counts[kept], Scheme.FORWARD, rows=rows[kept])
    return replace(joined, holdout=held)


def _of_the_kind(split: Split, tested: Ints, rows: Rows) -> Mask:
    """Return which tested rows stand for the split's kind of row. Under histories, those are the rows that have one.

    A new key's threshold comes from the strangers.
    """
    if split.histories is not None:
        known = split.histories[tested, LAST] < len(rows.classes)
        if known.sum() >= FEWEST_FELLOWS:
            return np.asarray(known)
    return np.ones(len(tested), bool)


def _with_forward_folds(scored: OutOfFold, rows: Rows) -> tuple[Blend, list[Floats]]:
    """Return the blend that suits the stretches and the forward folds together, and its log posteriors in each fold."""
    queries = scored.validation
    folds = scored.forward
    tested = _rows_of(folds)
    # Where rows come in units, a blend without histories is for strangers. A familiar row would reward it for
    # remembering.
    for_strangers = rows.groups is not None and scored.split.histories is None
    counts = (fold.counts * np.where(fold.familiar & for_strangers, 1e-6, 1) for fold in folds)
    both = replace(
        queries,
        points=np.empty((len(queries) + len(tested), 0)),
        labels=np.append(queries.labels, rows.labels[tested]),
        counts=np.concatenate([queries.counts, *counts]),
        rows=np.append(queries.rows, -np.ones_like(tested)),
        fold_ids=np.append(queries.fold_ids, np.asarray(scored.split.stretches)[tested]),
        origins=np.append(queries.origins, tested),
        offset_penalty=NO_OFFSETS,
    )
    candidates = [
        replace(each, scores=np.vstack([each.scores, *(fold.scores[each.member.name] for fold in folds)]))
        for each in scored.candidates
        # Only a forward fold can show that the latest habits last.
        if folds or each.member.name != RECENT_CELLS.name
    ]
    joined = blend(candidates, both)
    ends = np.cumsum([len(queries), *(len(fold.rows) for fold in folds)])
    parts = zip(np.split(joined.holdout.log_posterior, ends)[1:], folds, strict=False)
    return joined, [reweight(posterior, both.sample.priors, fold.priors) for posterior, fold in parts]


def _rows_of(folds: Sequence[ForwardScores]) -> Ints:
    return np.concatenate([np.empty(0, int), *(fold.rows for fold in folds)])
