"""Word and bigram TF-IDF, in any script and with nothing to download."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option
from crowdfit._features.scaling import BlockScaler

_MAX_TERMS = 100_000
# Each term costs a row of the LSA projection in the model file.
_MAX_TERMS_FOR_LSA = 20_000
# Past this many terms, those found in one text only are dropped.
_FEW_TERMS = 2_000

# Scripts written without spaces are cut into characters, so that bigrams stand in for words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_TOKEN = rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]+|\p{{Extended_Pictographic}}|[!?]"


@dataclass(frozen=True)
class Tfidf:
    """Weighs a term by (1 + log count) * idf, and scales each text to unit length.

    With a ``scaler`` the sparse rows are then reduced to an array.
    """

    terms: list[str]
    idf: Array
    scaler: BlockScaler | None

    @classmethod
    def fit(cls, texts: pl.Series, *, dense: bool) -> Self:
        counts = _term_counts(texts)
        found = counts.group_by("term").len().sort(["len", "term"], descending=[True, False])
        if found.is_empty():
            raise InputError(
                f"The text column {texts.name!r} has no words. Name the right one with "
                f"{option('text')}."
            )
        n_terms = max(int((found["len"] > 1).sum()), _FEW_TERMS)
        found = found.head(min(n_terms, _MAX_TERMS_FOR_LSA if dense else _MAX_TERMS))
        terms = found["term"].to_list()
        idf = 1 + np.log((1 + len(texts)) / (1.0 + found["len"].to_numpy()))
        scaler = BlockScaler.fit(_weigh(counts, terms, idf, len(texts))) if dense else None
        return cls(terms, idf, scaler)

    def transform(self, texts: pl.Series) -> Any:
        matrix = _weigh(_term_counts(texts), self.terms, self.idf, len(texts))
        return self.scaler.transform(matrix) if self.scaler else matrix

    @property
    def width(self) -> int:
        return len(self.scaler.center if self.scaler else self.terms)

    def to_state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(state["terms"], state["idf"], state["scaler"] and BlockScaler(**state["scaler"]))


def _term_counts(texts: pl.Series) -> pl.DataFrame:
    """How often (``len``) each ``term`` occurs in each ``row``."""
    tokens = texts.str.normalize("NFKC").str.to_lowercase().str.extract_all(_TOKEN)
    words = tokens.alias("term").to_frame().with_row_index("row").explode("term").drop_nulls()
    row, term = pl.col("row"), pl.col("term")
    bigrams = words.with_columns(term + " " + term.shift(-1)).filter(row == row.shift(-1))
    return pl.concat([words, bigrams]).group_by("row", "term").len()


def _weigh(counts: pl.DataFrame, terms: list[str], idf: Array, n_texts: int) -> Any:
    vocabulary = pl.DataFrame({"term": terms}).with_row_index("column")
    known = counts.join(vocabulary, on="term").sort("row", "column")
    rows, columns = (known[name].to_numpy().astype(np.int32) for name in ("row", "column"))
    weights = (1 + np.log(known["len"].to_numpy())) * idf[columns]
    weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
    return sparse.csr_array((weights, (rows, columns)), shape=(n_texts, len(terms)))
