"""Draws the items to send to an expert, and says what precision they should buy."""

from typing import NamedTuple

import numpy as np
import polars as pl

from crowdfit._checks.gold_sample import FEWEST_GOLD, GoldSample
from crowdfit._columns.ids import id_series
from crowdfit._columns.wording import count, figure
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option
from crowdfit._core.notices import note
from crowdfit._estimate.answers import answers_of
from crowdfit._estimate.cross_fit import fit_without_gold
from crowdfit._estimate.intervals import Corrected, Interval, mean_interval, share_interval
from crowdfit._estimate.item_values import Moments
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import check_fittable

_REHEARSALS = 20
_MOST_REHEARSED = 20_000


class Sample(NamedTuple):
    """The sheet for the expert, and the half-widths that it should give."""

    table: pl.DataFrame
    n_items: int
    precision: list[tuple[str, str, str]]  # a quantity: with a sound model, and with gold alone


def draw_sample(y: Annotations, size: int, seed: int) -> Sample:
    """Give every labelled item the same chance, in a random order.

    Equal chances keep the sample fit for every use, such as ``evaluate``, and the order makes the
    top rows a random sample too, for an expert who stops early.
    """
    check_fittable(y)
    pool = np.flatnonzero(y.labels_per_item())
    if size > len(pool):
        note(f"There are only {count(len(pool), 'item')} to draw from, so all were drawn.")
    elif size < min(FEWEST_GOLD, len(pool)):
        raise InputError(
            f"Fewer than {FEWEST_GOLD} gold items give no interval. Raise {option('size')}."
        )
    rng = np.random.default_rng(seed)
    rows, rest = np.split(rng.permutation(pool), [size])
    table = pl.DataFrame(id_series("item", y.items[rows])).with_columns(
        probability=pl.lit(len(rows) / len(pool)), label=pl.lit(None, pl.String)
    )
    if not len(rest):
        return Sample(table, len(pool), [])
    sample = GoldSample(rows, np.full(len(rows), len(rest) / len(rows)), len(rest), rows, True)
    forecast = _mean_precision if y.kind == "numeric" else _class_precision
    return Sample(table, len(pool), forecast(y, sample, rest, rng))


def _class_precision(
    y: Annotations, sample: GoldSample, others: Array, rng: np.random.Generator
) -> list[tuple[str, str, str]]:
    """Rehearse the estimates on gold that is drawn from the model's own probabilities."""
    answers, proba = answers_of(y), fit_without_gold(y).proba_
    # Columns: each class, and whether the consensus is right.
    predicted = np.column_stack([proba, answers.confidence(proba)])
    rest, widths = Moments.of(predicted[others]), []
    flat = rest._replace(extremes=[rest.mean])
    for _ in range(max(min(_REHEARSALS, _MOST_REHEARSED // len(sample.rows)), 1)):
        rows = rng.choice(others, len(sample.rows))
        truth = answers.draw(proba[rows], rng)
        truth = np.column_stack([truth, (truth == answers.likeliest(proba[rows])).all(axis=1)])
        both = (Corrected(rest, truth - predicted[rows]), Corrected(flat, truth - rest.mean))
        widths.append([_half_width(share_interval(one, np.zeros(1), sample)) for one in both])
    sound, alone = 100 * np.mean(widths, axis=0)
    halves = Moments.of(np.full((rest.n_items, 1), 0.5))
    coin = Corrected(halves, np.resize([-0.5, 0.5], (len(sample.rows), 1)))
    worst = 100 * _half_width(share_interval(coin, np.zeros(1), sample))[0]
    return [
        (name, f"±{min(best, most):.1f} points", f"±{most:.1f} points")
        for name, best, most in (
            ("A class's share", sound[:-1].max(), alone[:-1].max()),
            # A model that is wrong is also wrong about how often it is right.
            ("The consensus's accuracy", sound[-1], worst),
        )
    ]


def _mean_precision(
    y: Annotations, sample: GoldSample, others: Array, rng: np.random.Generator
) -> list[tuple[str, str, str]]:
    model = fit_without_gold(y)
    values, errors = model.labels_[others], np.ptp(model.intervals_[others], axis=1) / 3.92
    noise = np.sqrt(np.mean(errors**2))
    signs, centred = np.resize([-1.0, 1.0], (len(sample.rows), 1)), values - values.mean()
    sound = Corrected(Moments.of(centred[:, None]), signs * noise)
    alone = Corrected(Moments.of(0 * centred[:, None]), signs * np.hypot(noise, values.std()))
    best, most = (_half_width(mean_interval(one, 0.0, sample))[0] for one in (sound, alone))
    return [("The mean", f"±{figure(min(best, most), 2)}", f"±{figure(most, 2)}")]


def _half_width(interval: Interval) -> Array:
    return (interval.high - interval.low) / 2
