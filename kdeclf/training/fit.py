"""This file runs the stages of a fit in order. `fit`, `cv`, `update`, `share` and `suggest` all come here."""

from dataclasses import replace

from kdeclf.infer.finding import announce
from kdeclf.infer.leaks import find_leaks
from kdeclf.infer.outliers import find_wild_cells
from kdeclf.messages import notices
from kdeclf.model.model import Model
from kdeclf.model.policy import refuse_for_tags
from kdeclf.model.priors import parse_priors
from kdeclf.model.thresholds import Target
from kdeclf.numerics import compiled
from kdeclf.numerics.threads import Map, map_pieces
from kdeclf.options.fitting import FitOptions
from kdeclf.rows.rows import Rows
from kdeclf.rows.split import Split
from kdeclf.training.assemble import assemble
from kdeclf.training.encoding import Encoding, encode, learn_text_maps
from kdeclf.training.final_state import FittedHead, fit_final_state
from kdeclf.training.histories import with_histories
from kdeclf.training.joining import join_members
from kdeclf.training.learning import learn_columns
from kdeclf.training.members.lineup import lineup_for
from kdeclf.training.out_of_fold import score_members
from kdeclf.training.promise import (
    check_promise_options,
    check_promised_table,
    directions_of,
    with_promise,
    without_promise,
)
from kdeclf.training.questions import check_tags, question_about, subjects
from kdeclf.training.sharing import with_floor
from kdeclf.training.splits import find_confined_classes, make_splits
from kdeclf.training.structure import find_structure
from kdeclf.training.table import TrainingTable


def fit_model(table: TrainingTable, options: FitOptions, workers: Map = map) -> Model:
    """Return the model of a table that `reading.py` has parsed. `workers` count the rest of a very long table.

    A table with promised columns is also fitted without the promise, to measure what that costs.
    """
    if not table.named.promised:
        return fit_stages(table, options, workers)
    check_promise_options(table.named, options)
    model = fit_stages(table, options, workers)
    with notices.listening(notices.Listener()):
        unconstrained = fit_stages(without_promise(table), options, workers)
    return with_promise(model, table.named, unconstrained)


def fit_stages(table: TrainingTable, options: FitOptions, workers: Map = map) -> Model:
    """Return the model that one pass through the stages gives. It keeps any promise, but holds no record of that."""
    _check_deciding(table.rows, options)
    compiled.note_if_slow()
    lineup = lineup_for(options, shared=table.min_rows is not None)
    table, splits, encoding = examine(table, options)
    encoding = learn_text_maps(encoding, table, options.seed)
    tags = subjects(table.rows)
    directions = directions_of(encoding.schema, table.named, options, table.rows.classes)

    def fit_head(tag: str | None) -> FittedHead:
        question = question_about(tag, table.rows, encoding, lineup, options.seed)
        question = replace(question, directions=directions)
        scored = score_members(question, splits, encoding)
        blends = map_pieces(lambda each: join_members(question, each), scored)
        notices.progress("fitting the heads", tags.index(tag), len(tags))
        return fit_final_state(table, encoding, question, scored, blends, options, workers)

    return assemble(table, encoding.schema, map_pieces(fit_head, tags), options)


def examine(table: TrainingTable, options: FitOptions) -> tuple[TrainingTable, list[Split], Encoding]:
    """Return the table with its findings, its splits and its encoding, from the stages before any member is tried.

    These stages make every finding that needs the labels, and tell the user.
    """
    auto = options.backend == "auto"
    already_told = len(table.findings)
    check_tags(table.rows, table.schema.label)
    table = learn_columns(table, auto)
    table = find_structure(table, auto)
    check_promised_table(table)
    table = with_floor(table, auto)
    splits = make_splits(table, auto, options.seed)
    table, splits = with_histories(table, splits, options.seed)
    encoding, idle_columns = encode(table, splits[0], auto)
    table = table.with_findings(idle_columns)
    table = table.with_findings(find_leaks(encoding.schema, table.rows, encoding.sample))
    table = table.with_findings(find_wild_cells(table.rows, encoding.schema, options))
    table = table.with_findings(find_confined_classes(table, options.seed))
    announce(table.findings[already_told:])
    return table, splits, encoding


def _check_deciding(rows: Rows, options: FitOptions) -> None:
    """Refuse priors or a positive class that do not suit the classes, before any time is spent."""
    if rows.label_sep:
        refuse_for_tags(priors=None if options.priors == "empirical" else options.priors)
    else:
        parse_priors(options.priors, rows.classes, rows.priors)
        Target.of(options).resolved(rows.classes)
