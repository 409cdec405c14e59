"""What each reason in a review queue means, for a reader who has only the page."""

MEANINGS = {
    # Classes and grades
    "no votes": "Nobody has labelled the item.",
    "gold disagrees": "The gold contradicts the consensus. Either may be wrong.",
    "unanimous vote overturned": "Every label agrees, and yet the model names another class.",
    "tie": "Several classes share the most votes.",
    "the classifier disagrees": (
        "From the features alone, the classifier names a class other than the vote's or the "
        "consensus."
    ),
    "single vote": "The item has one label, which nobody has checked.",
    "majority overturned": "The model believes the minority rather than the majority.",
    "trusted annotators disagree": "An annotator who is usually right gave another label.",
    "no trusted annotator": "Nobody who labelled the item is known to be reliable.",
    "annotators disagree": "Other labels were given, but only by annotators who are not trusted.",
    "few or weak votes": "The labels agree, but are too few or too unreliable to be sure of.",
    "annotators agree": "Nothing stands out.",
    "grades far apart": "The grades differ by more than a near miss. Someone may have misread it.",
    "between neighbouring grades": "The grades are close. The item may lie on a border.",
    # Numbers
    "no labels": "Nobody has labelled the item.",
    "gold is far from the labels": "The gold and the labels differ by more than noise explains.",
    "one label is far from the others": "It may be a typo, or in another unit.",
    "the features suggest another value": "Items with such features usually have another value.",
    "labels disagree": "The labels scatter more than these annotators' usually do.",
    "a single label": "The item has one label, which nobody has checked.",
    "among the least certain": "Nothing stands out, but its interval is among the widest.",
    # Multi-label answers
    "one label": "The item has one answer, which nobody has checked.",
    "overrules the vote": "On some class, the model believes the minority.",
    "annotators differ": "Some annotators name a class that others leave out.",
    "all agree": "Every answer names the same classes.",
    # Comparisons
    "joins two groups": "No chain of comparisons links these items, so one would join two scales.",
    "order is clear": "Their order is known, but another comparison would sharpen the scores.",
    "close, and never compared": "Their scores are close, and nobody has seen them side by side.",
    "too close to call": "They have been compared, and their order is still open.",
}
