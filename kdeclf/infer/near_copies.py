"""This file finds rows that are nearly copies of one another, in their measurements or in a text.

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
"""This matches what a reply or a forwarded message starts with, such as "Re:"."""
FEWEST_SHARED = 5
"""Near copies share at least this many shingles. Short texts on one topic share fewer."""
OF_RECURRING = 0.75
"""A near copy holds at least this share of those shingles of the shorter text that any other text has."""
OF_ALL = 0.4
"""It also holds at least this share of all the shorter text's shingles, a template's blanks included."""
COMMON = 25
COMMON_SHARE = 0.02
"""A family of over COMMON texts, and over this share of all, is a stock phrase that new rows will have too."""
MOST_WORDS = 5_000_000
"""About this many words of a column are read. Beyond that, only the start of each text is."""
NEIGHBOURS = 20
FIRST_LOOK = 200
"""This many rows are tried first, which spares most tables the full search."""
LEAST_CLOSE = 0.25
"""At least this share of the rows must be in tight clusters. In 3 dimensions chance gives a sixteenth."""


def close_rows(points: Floats) -> Hashes:
    """Return for each row a hash that the rows of its tight cluster share, or zero if it is in none.

    A row's cluster is its k nearest rows, if the next lies r times as far. By chance that is as rare as r^-k in each
    dimension, so r^k must reach 4, and r itself 1.5.

    >>> originals = np.random.default_rng(0).normal(size=(30, 8))
    >>> keys = close_rows(np.vstack([originals, originals + 0.001]))
    >>> bool(keys[0] == keys[30]), bool(keys[0] == keys[1])
    (True, False)
    """
    first, distinct = distinct_rows(points)
    keys = np.zeros(len(points), np.uint64)
    if len(first) <= 2 * NEIGHBOURS:
        return keys
    points = points[first] / points[first].std(axis=0).clip(1e-150)
    search = Neighbours(points)

    def fellows(queries: Floats) -> tuple[Ints, Ints]:
        """Return two arrays that pair each row of `queries` with each other row of its cluster."""
        distances, nearest = search.nearest(queries, NEIGHBOURS + 1)
        jumps = distances[:, 2:] / distances[:, 1:-1].clip(1e-12)
        clear = jumps >= np.maximum(1.5, 4 ** (1 / np.arange(1, NEIGHBOURS)))
        sizes = (clear * np.arange(1, NEIGHBOURS)).max(axis=1)
        query, place = np.nonzero(np.arange(NEIGHBOURS) < sizes[:, None])
        return query, nearest[query, place + 1]

    # Distinct rows come in the order of their hashes, so the first are a fair sample.
    if len(np.unique(fellows(points[:FIRST_LOOK])[0])) < LEAST_CLOSE * min(FIRST_LOOK, len(points)):
        return keys
    clusters = _components(*fellows(points), len(points))
    return ((clusters + 1) * (np.bincount(clusters)[clusters] > 1)).astype(np.uint64)[distinct]


def _components(starts: Ints, ends: Ints, count: int) -> Ints:
    """Return a number for each of `count` things, which is equal for those that a chain of links joins.

    Link i joins thing `starts[i]` to thing `ends[i]`.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(starts), bool), (starts, ends)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1])


def text_families(rows: Rows, column: TextColumn) -> Hashes:
    """Return for each row a hash that the near copies of its text share, or zero if it has none."""
    families = _families(column.texts)[column.codes]
    alone = np.bincount(families + 1, observations(rows.counts))[families + 1] < 2
    return np.where(alone | _recurring(rows, families), 0, families + 1).astype(np.uint64)


def _recurring(rows: Rows, families: Ints) -> np.ndarray:
    """Return which rows are in no family, or hold a stock phrase: one that is common, or recurs all period long."""
    sizes = pd.Series(np.asarray(rows.fingerprints)).groupby(families).transform("nunique").to_numpy()
    stock = sizes > max(COMMON, COMMON_SHARE * len(families))
    if (times := rows.arrivals) is not None:
        by_family = pd.Series(times).groupby(families)
        lasting = (by_family.transform("max") - by_family.transform("min")).to_numpy() > np.ptp(times) / 4
        several = (sizes > 1) & (families >= 0)
        stock |= lasting & (np.count_nonzero(lasting & several) > np.count_nonzero(several) / 2)
    return np.asarray(stock | (families < 0))


def _families(texts: list[str]) -> Ints:
    """Return a number for each text that its near copies share, or -1 if it is too short to have any.

    >>> message = "the parcel that you sent on monday never came to our office"
    >>> _families([message, f"Sorry to hear it. You wrote: {message}", "thanks"]).tolist()
    [0, 0, -1]
    """
    from scipy.sparse import csr_array

    prefixes = [PREFIX.match(text) for text in texts]
    longest = max(30, MOST_WORDS // len(texts))
    bodies = (text[prefix.end() if prefix else 0 :] for text, prefix in zip(texts, prefixes, strict=True))
    words = [words_of(body)[:longest] for body in bodies]
    owners = np.arange(len(texts)).repeat(list(map(len, words)))
    hashes = pd.util.hash_array(np.array(list(chain.from_iterable(words)), object))
    shingles = scramble(scramble(hashes[:-2]) ^ hashes[1:-1]) ^ hashes[2:]
    inside = owners[:-2] == owners[2:]
    distinct, which = np.unique(shingles[inside], return_inverse=True)

    # `held` is texts x shingles. A usual shingle shows no copying, and one in a single text links nothing.
    held = csr_array((np.ones(len(which), bool), (owners[:-2][inside], which)), (len(texts), len(distinct)))
    holders = np.bincount(held.indices, minlength=len(distinct))
    usual = holders > max(2 * COMMON, 5 * COMMON_SHARE * len(texts))
    sizes = held @ (1 - usual)
    held = held[:, np.flatnonzero(~usual & (holders > 1))]
    recurring = np.diff(held.indptr)
    text, shingle = held.nonzero()

    # Among the texts with one shingle, in the order of their sizes, a reply is next to the message that it quotes.
    contents = pd.util.hash_array(np.array([" ".join(each) for each in words], object))
    order = np.lexsort([contents[text], sizes[text], shingle])
    text = text[order].astype(np.int64)
    same_shingle = np.diff(shingle[order]) == 0
    # Further replies to it are next to each other instead, so they meet the shortest text too.
    after_shortest = np.arange(len(text)) - shingle[order].searchsorted(shingle[order])
    further = np.flatnonzero((after_shortest > 1) & (np.bincount(shingle)[shingle[order]] <= COMMON))
    shorter = np.append(text[:-1][same_shingle], text[further - after_shortest[further]])
    longer = np.append(text[1:][same_shingle], text[further])

    # Only texts that met more than once are worth comparing in full.
    pairs, meetings = np.unique(shorter * len(texts) + longer, return_counts=True)
    first, second = np.divmod(pairs[meetings > 1], len(texts))
    shared = np.zeros(len(first))
    for span in spans(len(first), 20_000):
        shared[span] = np.diff(held[first[span]].multiply(held[second[span]]).indptr)
    near = shared >= np.maximum(FEWEST_SHARED, np.maximum(OF_RECURRING * recurring[first], OF_ALL * sizes[first]))

    # A subject is too short for shingles, but a reply's is the same after its prefix.
    _, first_with_content, content = np.unique(contents, return_index=True, return_inverse=True)
    is_reply = [bool(prefix) and bool(body) for prefix, body in zip(prefixes, words, strict=True)]
    eligible = np.bincount(content, is_reply)[content] > 0
    eligible |= sizes >= FEWEST_SHARED
    starts = np.append(first[near], np.flatnonzero(eligible))
    ends = np.append(second[near], first_with_content[content][eligible])
    return np.where(eligible, _components(starts, ends, len(texts)), -1)
