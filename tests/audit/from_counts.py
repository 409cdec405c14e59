"""The ranked annotator table from expected (annotator, true class, given label) counts."""

from crowdfit._audit.classes.annotators import describe_annotators, ranking
from crowdfit._audit.classes.skill import Skill
from crowdfit._audit.classes.tally import Tally


def annotator_table(ids, classes, label_counts):
    tally = Tally.from_dense(label_counts)
    skill = Skill.from_tally(tally, tally.by_annotator(tally.sizes))
    return describe_annotators(ids, classes, tally, skill, {})[ranking(skill)]
