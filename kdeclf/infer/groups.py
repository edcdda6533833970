"""Finding a column whose equal cells mark rows of one customer, patient or thread, where nobody named one.

Its rows must share a label far beyond chance. Unless its name says what it is, they must lie close together too, or
any category that predicts well would do.
"""

import math
import re

import numpy as np

from kdeclf.columns.categories import Categories
from kdeclf.columns.column import Role
from kdeclf.columns.numbers import Measure, Numbers
from kdeclf.columns.schema import Schema
from kdeclf.infer.finding import Finding, flag
from kdeclf.infer.ids import looks_like_id
from kdeclf.numerics.arrays import Floats, Ints
from kdeclf.numerics.hashing import Hashes, hash_rows
from kdeclf.rows.groups import group_keys
from kdeclf.rows.rows import Rows

ENTITY = re.compile(
    r"(?i)(customer|client|patient|subject|participant|person|user|member|account|household|student|employee|speaker"
    r"|author|animal|device|session|thread|conversation)[\W_]?(name|code|ref|id)?"
)
FEWEST_PAIRS, MOST_PAIRS = 10, 20_000
FEWEST_GROUPS, MANY_LEVELS = 8, 20
AGREEMENT, AGREEMENT_IF_NAMED = 0.7, 0.3
"""Cohen's kappa between the labels of two rows of one group."""
CLOSENESS = 0.25
"""The squared distance between two rows of one group, as a share of that between two of one class."""


def find_groups(data: Rows, schema: Schema) -> tuple[Hashes, Finding] | None:
    """The keys of the column whose rows agree most."""
    used, found = {each.name: each for each in schema.used}, []
    spelled_otherwise = (each for each in schema.columns if isinstance(each, Measure) or each.role == Role.DATE)
    ordinary = {schema.roles.time, *(each.name for each in spelled_otherwise if not isinstance(each, Numbers))}
    firsts: dict[str, tuple[Floats, int]] = {}
    for name in sorted(name for name in data.columns if name not in ordinary):
        named = looks_like_id(name) or bool(ENTITY.fullmatch(name))
        own = None if named else used.get(name)
        steps = _steps(np.asarray(data.columns[name])) if isinstance(own, Numbers) else None
        levels = len(own.every_level) if isinstance(own, Categories) else 0
        if own and (levels if steps is None else steps.shape[1]) < MANY_LEVELS:
            continue
        keys = group_keys(data.columns[name])
        if (groups := len(np.unique(keys))) < FEWEST_GROUPS or groups > 0.8 * len(keys) or used.keys() <= {name}:
            continue
        firsts = firsts or {
            each.name: _first_coordinate(*each.identity(data.columns[each.name])) for each in schema.features
        }
        others = [own for other, own in firsts.items() if other != name]
        cells = hash_rows(np.column_stack([values for values, _ in others]))
        pairs = _pairs(keys, cells)
        if pairs.shape[1] < max(FEWEST_PAIRS, min(len(keys) / 10, MOST_PAIRS / 2)):
            continue
        chance = float(np.square(np.bincount(data.labels) / len(keys)).sum())
        kappa = (float(np.equal(*data.labels[pairs]).mean()) - chance) / (1 - chance)
        beyond_chance = kappa > 4 * math.sqrt(chance / (1 - chance) / pairs.shape[1])
        if (named and groups >= MANY_LEVELS and kappa >= AGREEMENT_IF_NAMED and beyond_chance) or (
            kappa >= AGREEMENT
            and _closeness(data.labels, cells, others, pairs) <= CLOSENESS
            # Unlike a quantity, a serial number says nothing of the rows that have the next one.
            and (steps is None or _closeness(data.labels, cells, others, steps) > 3 * CLOSENESS)
        ):
            # Of columns that agree alike, the coarser holds more together.
            found.append((round(kappa, 1), -groups, name, keys))
    if not found:
        return None
    kappa, fewer, name, keys = max(found, key=lambda each: each[:3])
    evidence = f"within its {-fewer:,} values, labels agree with a kappa of {kappa}"
    return keys, Finding("group", name, "rows that belong together", evidence, flag("categorical", name))


def _first_coordinate(points: Floats, levels: list[int]) -> tuple[Floats, int]:
    return np.nan_to_num(points[:, 0], neginf=0), levels[0]


def _steps(values: Floats) -> Ints:
    """2 x pairs of rows, one for each number whose next is there too. There are none unless most numbers are such."""
    distinct, rows = np.unique(values, return_index=True)
    next_to = np.diff(distinct) == 1
    return np.array([rows[:-1], rows[1:]])[:, next_to & (2 * next_to.sum() > len(distinct))]


def _pairs(keys: Hashes, cells: Hashes) -> Ints:
    """2 x pairs of rows of one group. Exact copies do not count, since those are held out together anyway."""
    order = np.lexsort([cells, keys])
    pairs = np.array([order[1:], order[:-1]])
    pairs = pairs[:, np.equal(*keys[pairs]) & np.not_equal(*cells[pairs]) & (keys[pairs[0]] != 0)]
    return pairs[:, :: 1 + pairs.shape[1] // MOST_PAIRS]


def _closeness(labels: Ints, cells: Hashes, columns: list[tuple[Floats, int]], pairs: Ints) -> float:
    """For the median feature."""
    shuffled = np.lexsort([cells, labels])
    strangers = np.array([shuffled[1:], shuffled[:-1]])[:, :: 1 + len(shuffled) // MOST_PAIRS]
    ratios = []
    for values, levels in columns:
        ranks = np.sort(values[strangers[0]]).searchsorted
        ends = values[pairs], values[strangers]
        near, far = (np.not_equal(*pair) if levels else np.square(np.subtract(*ranks(pair))) for pair in ends)
        ratios += [near.mean() / far.mean()] if far.any() else []
    return float(np.quantile(ratios, 0.5, method="lower")) if ratios else math.inf
