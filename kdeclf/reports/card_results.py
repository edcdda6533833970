"""This module makes the parts of the model card on how the model was tested, how it fared, and how it decides."""

import numpy as np

from kdeclf.messages.wording import listed, quoted
from kdeclf.model.decisions import Decider
from kdeclf.model.model import Model
from kdeclf.model.thresholds import Target
from kdeclf.operations.track_record import TrackRecord, tested_kinds, track_record
from kdeclf.reports.pages import Item, Listing, Prose
from kdeclf.reports.screen import percent, threshold_percent
from kdeclf.reports.summary import Description
from kdeclf.rows.split import RowKind, Scheme

UNTESTED = "No row could be spared for a test, so nobody knows how often it is right."
COLUMNS_MEANT = (
    '"Found": of the rows for which this answer is true, the share that got it. '
    '"Right when given": of the rows that got it, the share for which it is true.'
)


def rows_called(kind: RowKind, model: Model, description: Description) -> str:
    """Return plain words for the rows that the blend for this kind of row was tested on."""
    scheme = model.head.blend_for(kind).holdout.scheme
    known = "".join(f" of a known {quoted(history['key'])}" for history in description["histories"][:1])
    if kind == RowKind.NEXT:
        return f"the next period's rows{known}"
    if scheme == Scheme.FORWARD:
        return f"later rows{known}"
    if scheme == Scheme.STRETCHES:
        return "rows from another stretch of time"
    if scheme == Scheme.RANDOM and kind == RowKind.FAMILIAR:
        return "rows like the training rows"
    name = model.schema.roles.group or description["key"]
    return f"rows of a new {quoted(name)}" if name else "rows that are unrelated to any training row"


class Results:
    """This puts a model's records on held-out rows into words."""

    def __init__(self, decider: Decider, description: Description) -> None:
        self._decider = decider
        self._description = description
        self._model = model = decider.model
        self.by_kind: list[TrackRecord] = []
        """This has a record for each kind of row that was tested, unless no threshold meets the goal on that kind.

        It is empty for a model of tags. The order is that of `tested_kinds`, which starts with the kind of row whose
        figure is reported first: strangers or later rows, if either was tested.
        """
        self.by_tag: dict[str, TrackRecord] = {}
        """A model of tags has a record here for each tag that could be tested."""
        self.out_of_reach: list[str] = []
        """These are plain words for each kind of row on which no threshold meets the goal."""
        if model.has_tags:
            records = {head.head.classes[1]: track_record(head, model.leading_kind) for head in decider.heads}
            self.by_tag = {tag: record for tag, record in records.items() if record}
            return
        for kind in tested_kinds(model):
            if record := track_record(decider.head, kind):
                self.by_kind.append(record)
            elif model.head.blend_for(kind).holdout.counts.any():
                self.out_of_reach.append(rows_called(kind, model, description))

    def verdict(self) -> list[str]:
        """Return the result, in a paragraph for the top of the page."""
        if self.by_tag:
            return [self._verdict_on_tags()]
        if not self.by_kind:
            return [UNTESTED]
        record = self.by_kind[0]
        commonest = quoted(self._model.labels[self._model.majority])
        sentences = [
            f"In a test on {self.called(record)}, it was right {percent(record.accuracy)} of the time.",
            f"Always answering {commonest} would be right {percent(record.rate(self._model.majority))} of the time.",
        ]
        if record.threshold is not None:
            sentences.append(self._catch(record))
        return [" ".join(sentences)]

    def _verdict_on_tags(self) -> str:
        records = self.by_tag.values()
        always = len(self._model.always)
        present = always + sum(record.rate(1) or 0 for record in records)
        given = always + sum(record.flagged_share(1) or 0 for record in records)
        hits = always + sum((record.rate(1) or 0) * (record.recall(1) or 0) for record in records)
        if not (given and present):
            return "In a test on rows that it had not learned from, it found no tag."
        return (
            f"In a test on rows that it had not learned from, it found {percent(hits / present)} of their tags, "
            f"and {percent(hits / given)} of the tags that it gave were right."
        )

    def _catch(self, record: TrackRecord) -> str:
        """Return sentences on how many rows the threshold flagged, and with what precision and recall."""
        positive = self._decider.positive or 0
        name = quoted(self._model.labels[positive])
        precision = record.precision(positive)
        if precision is None:
            return f"It never answered {name}."
        given = f"It answered {name} for {percent(record.flagged_share(positive))} of the rows"
        sentence = f"{given}, and {percent(precision)} of those answers were right."
        recall = record.recall(positive)
        return sentence if recall is None else f"{sentence} That found {percent(recall)} of the true {name} rows."

    def called(self, record: TrackRecord) -> str:
        """Return plain words for the rows that this record is about."""
        return rows_called(record.kind, self._model, self._description)

    def test_section(self) -> list[Item]:
        """Return the section on how the model was tested, and with what result."""
        title = "How it was tested"
        if not (self.by_kind or self.by_tag):
            return [Prose(title, [UNTESTED])]
        how = (
            "Training rows were held out: each was answered without the model having learned from it, "
            "and the answer was compared with the truth."
        )
        if self.by_tag or self.by_kind[0].kind == self._model.cautious_kind:
            summary = self._description["validation"]["summary"]
            how += f" {summary[0].upper()}{summary[1:]}."
        if self.by_tag:
            return [Prose(title, [how]), self._tag_table()]
        paragraphs = [how]
        if len(self.by_kind) > 1:
            paragraphs.append("Some kinds of row are harder than others. Go by the kind that the model will meet.")
        return [Prose(title, paragraphs), self._kind_table(), self._class_table()]

    def _kind_table(self) -> Listing:
        rows = [["tested on", "rows", "right", "likely range", "baseline"]]
        for record in self.by_kind:
            tested = f"{len(record.answers):,}"
            interval = " to ".join(map(percent, record.interval))
            baseline = percent(record.rate(self._model.majority))
            rows.append([self.called(record), tested, percent(record.accuracy), interval, baseline])
        caption = "The range is a 95% interval. The baseline is how often the commonest answer alone is right."
        return Listing("How often it was right", rows, caption=caption)

    def _class_table(self) -> Listing:
        record = self.by_kind[0]
        rows = [[name, *_class_cells(record, label)] for label, name in enumerate(self._model.labels)]
        caption = f"On {self.called(record)}. {COLUMNS_MEANT}"
        return Listing("Each answer", [["answer", "rows", "found", "right when given"], *rows], caption=caption)

    def _tag_table(self) -> Listing:
        rows = [["tag", "given from", "rows", "found", "right when given"]]
        for tag, record in self.by_tag.items():
            threshold = 0.5 if record.threshold is None else record.threshold
            rows.append([tag, threshold_percent(threshold), *_class_cells(record, 1)])
        return Listing("Each tag", rows, caption=COLUMNS_MEANT)

    def decision_rule(self) -> tuple[list[str], list[Item]]:
        """Return the paragraphs that say how a probability becomes an answer, and the tables that go with them."""
        if self._model.has_tags:
            return [self._rule_for_tags()], []
        paragraphs = [self._rule(), *self._chosen_priors()]
        if not (self._model.target.has_goal and self.by_kind):
            return paragraphs, []
        positive = self._decider.positive or 0
        rows = [["for", "threshold", "given to", "found", "right when given"]]
        for record in self.by_kind:
            shares = (record.flagged_share(positive), record.recall(positive), record.precision(positive))
            rows.append([self.called(record), threshold_percent(record.threshold or 0), *map(percent, shares)])
        title = f"The answer {quoted(self._model.labels[positive])} in the test"
        return paragraphs, [Listing(title, rows, caption=f'"Given to": the share of all the rows. {COLUMNS_MEANT}')]

    def _rule(self) -> str:
        opening = "The model gives each possible answer a probability."
        target = self._model.target
        if not target.has_goal:
            half = " With two answers, that is a threshold of 50%." if len(self._model.labels) == 2 else ""
            return f"{opening} It then gives the likeliest answer.{half}"
        name = quoted(self._model.labels[self._decider.positive or 0])
        thresholds = [record.threshold for record in self.by_kind] or [self._decider.threshold(RowKind.FAMILIAR)]
        rule = f"It answers {name} when that has a probability of {threshold_percent(thresholds[0] or 0)} or more"
        if len(set(thresholds)) > 1:
            rule += f", for {self.called(self.by_kind[0])}. Other kinds of row have thresholds of their own"
        otherwise = " Otherwise it gives the likeliest of the rest." if len(self._model.labels) > 2 else ""
        return f"{opening} {rule}.{otherwise} {_reason(target, name)}"

    def _rule_for_tags(self) -> str:
        target = self._model.target
        sentences = ["The model gives each tag a probability of its own, and gives the tag if that is high enough."]
        if not target.has_goal:
            sentences.append("The threshold is 50% for every tag.")
        else:
            sentences.append('The table of tags shows each threshold under "given from".')
            sentences.append(_reason(target, quoted(target.positive) if target.positive else "each tag"))
        if missed := self._decider.out_of_reach:
            sentences.append(f"That is out of reach for {listed(missed)}, where the threshold is 50%.")
        if always := self._model.always:
            sentences.append(f"Every training row had {listed(always)}, so every new row gets the same.")
        return " ".join(sentences)

    def _chosen_priors(self) -> list[str]:
        """Return a sentence on the priors, if they are not the training rows' shares."""
        head = self._model.head
        if np.allclose(head.priors, head.sample.priors):
            return []
        return [
            "The probabilities assume other shares of the answers than the training rows had. "
            "The priors at the foot of this page give them. The test figures are for the training rows' own mix."
        ]


def _class_cells(record: TrackRecord, label: int) -> list[str]:
    return [f"{record.rows_of(label):,}", percent(record.recall(label)), percent(record.precision(label))]


def _reason(target: Target, name: str) -> str:
    """Return a sentence on why the threshold is where it is."""
    if target.recall is not None:
        return f"The threshold was set to find {threshold_percent(target.recall)} of the rows of {name}."
    if target.precision is not None:
        return f"The threshold was set so that {name} is right {threshold_percent(target.precision)} of the time."
    return f"The threshold for {name} was chosen by whoever fitted the model."
