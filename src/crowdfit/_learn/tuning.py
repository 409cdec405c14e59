"""The tuned constants of the default classifier, some of which the others share."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """Values that were chosen on the sets of the classifier benchmark, the same for all data.

    Only a fit reads them. A fitted part keeps its own copy of each value that it predicts with,
    and saves it, so that retuning never moves a saved model.

    Attributes
    ----------
    softening
        The power on the likelihood of an item's labels. Annotators err together, so their labels
        say less than independent ones would.
    usual_discount, discount_spread
        The centre and scale of the prior on the discount by which the consensus is tempered.
    linear_log_odds, uniform_share
        The consensus's log-odds grow only logarithmically beyond the first, and the second is
        spread over all classes: even a unanimous crowd can be wrong.
    shared_bias
        The standard deviation of the bias, common to all annotators, in a class's log share. It
        sets the pull towards equal shares, and 0 turns that off.
    max_tilt
        The most nats that this pull gives a class: enough to move a disputed item, and too little
        to move one on which annotators agree.
    discount_copies
        Whether a group of near-copies counts as one annotator.
    row_pseudo_labels, skill_pseudo_labels
        The strengths of the priors on a row of a confusion matrix, of which the best is chosen by
        held-out likelihood, and on an annotator's overall accuracy.
    max_iter, tol
        EM stops when the average item's posterior moves by less than ``tol``.
    min_mapped_labels, max_mapped_annotators
        Whose accuracy is mapped over feature space. With no annotators, it never varies.
    max_local_accuracy
        A map's accuracy is clipped to this, so that no label is proof.
    partition_sizes, step_steepness
        A map's basis: the cells of a k-means partition of each size, and a step along each
        coordinate, with this slope per standard deviation.
    map_rounds
        Updates of the maps against the finished ensemble.
    regional_margin
        The nats an item by which maps must beat confusion matrices. They also soak up errors that
        annotators share, which raises the likelihood a little without making the consensus truer.
    regional_search
        Whether the regional model is started in several ways and repaired, or only from the vote.
    adversarial_prior
        In the regional start, the nats of prior against an accuracy below chance, for each nat of
        information that it gives a label.
    partition_slack
        The log-likelihood an item by which a partition may trail the best and keep 1/e of its
        weight in that start.
    adversarial_cost
        The likelihood cannot see a region whose classes are switched, but such a fit needs
        annotators who are worse than chance there. This share of their information is charged.
    group_cost, adversary_cost, unevenness_cost
        Adversaries who are equally wrong everywhere hide no such region, and may be charged less:
        nats for the group, nats for each of them, and a multiple of the information in the
        variation of their accuracy.
    informative_share, min_informative_labels
        Someone with less than the first share of the best annotator's information is taken to
        guess. If the others gave less than the second share of the labels, they are fitted alone.
    max_swaps, min_swap_share, min_swap_gain, boundary_cost
        With two classes: how many areas are tried with the classes swapped, the least share of the
        items in one, the nats that a swap must gain, and the nats an item that it may seem to lose
        before EM has smoothed its edge.
    families
        The families of classifier to train, in order. "kernel" is never skipped.
    n_folds
        For the families that have no cheaper held-out scores.
    min_items, min_network_items
        The labelled items needed for any family but "kernel", and for the network.
    max_network_classes
        The network has a matrix for each annotator and fold, and is left out beyond this.
    max_dense_columns
        Sparse features with no more columns than this are treated as dense.
    n_trees
        The size of the forest.
    forest_floor, network_floor
        Added to those families' probabilities before the logarithm.
    """

    softening: float = 0.75
    usual_discount: float = 0.3
    discount_spread: float = 0.3
    linear_log_odds: float = 5.0
    uniform_share: float = 0.02
    shared_bias: float = 0.35
    max_tilt: float = 1.5
    discount_copies: bool = True
    row_pseudo_labels: tuple[float, ...] = (4.0, 16.0, 64.0)
    skill_pseudo_labels: float = 4.0
    max_iter: int = 15
    tol: float = 0.003
    min_mapped_labels: int = 40
    max_mapped_annotators: int = 300
    max_local_accuracy: float = 0.995
    partition_sizes: tuple[int, ...] = (2, 3, 4, 5, 6, 7, 8, 12)
    step_steepness: float = 1.5
    map_rounds: int = 6
    regional_margin: float = 0.05
    regional_search: bool = True
    adversarial_prior: float = 6.0
    partition_slack: float = 0.02
    adversarial_cost: float = 0.9
    group_cost: float = 40.0
    adversary_cost: float = 3.0
    unevenness_cost: float = 6.0
    informative_share: float = 0.03
    min_informative_labels: float = 0.5
    max_swaps: int = 5
    min_swap_share: float = 0.04
    min_swap_gain: float = 1.0
    boundary_cost: float = 0.04
    families: tuple[str, ...] = ("kernel", "linear", "forest", "rank-kernel", "annot-mix")
    n_folds: int = 5
    min_items: int = 20
    min_network_items: int = 300
    max_network_classes: int = 200
    max_dense_columns: int = 1_000
    n_trees: int = 200
    forest_floor: float = 0.02
    network_floor: float = 1e-3
