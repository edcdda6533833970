"""Rows that are nearly copies of one another, in their measurements or in a text.

A text is a set of shingles, which are runs of three words. Two texts are near copies if the one with fewer shingles
has most of them in the other: a message and its replies, or the fillings of one template. Among the texts with some
shingle, each meets only the next and the shortest, so the search is not quadratic.
"""

import re
from itertools import chain

import numpy as np
import pandas as pd

from kdeclf.columns.words import words_of
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import Hashes, distinct_rows, scramble
from kdeclf.numerics.neighbours import Neighbours
from kdeclf.numerics.threads import spans
from kdeclf.rows.rows import Rows, observations
from kdeclf.tables.cells import TextColumn

PREFIX = re.compile(r"(?i)[\s>]*(?:(?:re|fwd?|aw|wg|sv|tr|rv|rt)\s*:[\s>]*)+")
FEWEST_SHARED = 5
"""Shingles. Short texts on one topic share fewer."""
OF_RECURRING, OF_ALL = 0.75, 0.4
"""The least shares held: of the shingles that some other text has, and of all, a template's blanks included."""
COMMON, COMMON_SHARE = 25, 0.02
"""More texts than both make a signature or a stock phrase, which new rows will have too."""
MOST_WORDS = 5_000_000
"""Of a column. Beyond this only the start of each text is read."""
NEIGHBOURS = 20
FIRST_LOOK = 200
LEAST_CLOSE = 0.25
"""The share of the rows that must stand in a tight cluster. In three dimensions chance puts a sixteenth in one."""


def close_rows(points: Floats) -> Hashes:
    """A key that the rows of a tight cluster share, or zero for a row that is in none.

    A row's cluster is its k nearest rows, if the next lies r times as far. By chance that is as rare as r^-k in each
    dimension, so r^k must reach 4, and r itself 1.5.
    """
    first, distinct = distinct_rows(points)
    keys = np.zeros(len(points), np.uint64)
    if len(first) <= 2 * NEIGHBOURS:
        return keys
    points = points[first] / points[first].std(axis=0).clip(1e-150)
    search = Neighbours(points)

    def fellows(queries: Floats) -> tuple[Ints, Ints]:
        """Pairs of a query and a row of its cluster."""
        distances, found = search.nearest(queries, NEIGHBOURS + 1)
        jumps = distances[:, 2:] / distances[:, 1:-1].clip(1e-12)
        clear = jumps >= np.maximum(1.5, 4 ** (1 / np.arange(1, NEIGHBOURS)))
        sizes = (clear * np.arange(1, NEIGHBOURS)).max(axis=1)
        query, place = np.nonzero(np.arange(NEIGHBOURS) < sizes[:, None])
        return query, found[query, place + 1]

    # Distinct rows come in the order of their hashes, so the first are a fair sample.
    if len(np.unique(fellows(points[:FIRST_LOOK])[0])) < LEAST_CLOSE * min(FIRST_LOOK, len(points)):
        return keys
    clusters = _components(*fellows(points), len(points))
    return ((clusters + 1) * (np.bincount(clusters)[clusters] > 1)).astype(np.uint64)[distinct]


def _components(starts: Ints, ends: Ints, count: int) -> Ints:
    """A number for each of `count` things, which is equal for those that a chain of these links joins."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(starts), bool), (starts, ends)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1])


def text_families(rows: Rows, column: TextColumn) -> Hashes:
    """A key that the rows with near copies of one text share, or zero for a row that has none."""
    families = _families(column.texts)[column.codes]
    alone = np.bincount(families + 1, observations(rows.counts))[families + 1] < 2
    return np.where(alone | _recurring(rows, families), 0, families + 1).astype(np.uint64)


def _recurring(rows: Rows, families: Ints) -> np.ndarray:
    """The rows of no family, and those of a stock phrase: one that is common, or comes back throughout the period."""
    sizes = pd.Series(np.asarray(rows.fingerprints)).groupby(families).transform("nunique").to_numpy()
    stock = sizes > max(COMMON, COMMON_SHARE * len(families))
    if (times := rows.arrivals) is not None:
        by_family = pd.Series(times).groupby(families)
        lasting = (by_family.transform("max") - by_family.transform("min")).to_numpy() > np.ptp(times) / 4
        several = (sizes > 1) & (families >= 0)
        stock |= lasting & (np.count_nonzero(lasting & several) > np.count_nonzero(several) / 2)
    return np.asarray(stock | (families < 0))


def _families(texts: list[str]) -> Ints:
    """A number for each text that its near copies share, or -1 if it is too short to have any."""
    from scipy.sparse import csr_array

    answers = [PREFIX.match(text) for text in texts]
    longest = max(30, MOST_WORDS // len(texts))
    words = [
        words_of(text[found.end() if found else 0 :])[:longest] for text, found in zip(texts, answers, strict=True)
    ]
    owners = np.arange(len(texts)).repeat(list(map(len, words)))
    hashes = pd.util.hash_array(np.array(list(chain.from_iterable(words)), object))
    shingles = scramble(scramble(hashes[:-2]) ^ hashes[1:-1]) ^ hashes[2:]
    inside = owners[:-2] == owners[2:]
    distinct, which = np.unique(shingles[inside], return_inverse=True)
    held = csr_array((np.ones(len(which), bool), (owners[:-2][inside], which)), (len(texts), len(distinct)))
    holders = np.bincount(held.indices, minlength=len(distinct))
    usual = holders > max(2 * COMMON, 5 * COMMON_SHARE * len(texts))
    sizes, held = held @ (1 - usual), held[:, np.flatnonzero(~usual & (holders > 1))]
    recurring, (text, shingle) = np.diff(held.indptr), held.nonzero()
    # In the order of their sizes, a reply is next to the message that it quotes.
    contents = pd.util.hash_array(np.array([" ".join(each) for each in words], object))
    order = np.lexsort([contents[text], sizes[text], shingle])
    text, beside = text[order].astype(np.int64), np.diff(shingle[order]) == 0
    # Further replies to it are next to each other instead, so they meet the shortest text too.
    back = np.arange(len(text)) - shingle[order].searchsorted(shingle[order])
    further = np.flatnonzero((back > 1) & (np.bincount(shingle)[shingle[order]] <= COMMON))
    one, other = np.append(text[:-1][beside], text[further - back[further]]), np.append(text[1:][beside], text[further])
    pairs, met = np.unique(one * len(texts) + other, return_counts=True)
    first, second = np.divmod(pairs[met > 1], len(texts))
    shared = np.zeros(len(first))
    for span in spans(len(first), 20_000):
        shared[span] = np.diff(held[first[span]].multiply(held[second[span]]).indptr)
    near = shared >= np.maximum(FEWEST_SHARED, np.maximum(OF_RECURRING * recurring[first], OF_ALL * sizes[first]))
    # A subject is too short for shingles, but a reply's is the same after its prefix.
    same = np.unique(contents, return_index=True, return_inverse=True)
    tied = (
        np.bincount(same[2], [bool(found) and bool(own) for found, own in zip(answers, words, strict=True)])[same[2]]
        > 0
    )
    tied |= sizes >= FEWEST_SHARED
    ends = np.append(first[near], np.flatnonzero(tied)), np.append(second[near], same[1][same[2]][tied])
    return np.where(tied, _components(*ends, len(texts)), -1)
