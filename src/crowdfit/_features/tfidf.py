"""Word and bigram TF-IDF, in any script and with nothing to download."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option
from crowdfit._features.scaling import BlockScaler, Matrix

if TYPE_CHECKING:
    from sklearn.feature_extraction.text import TfidfVectorizer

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
    def fit(cls, texts: pl.Series, name: str, *, dense: bool) -> Self:
        """Choose the commonest terms of the column ``name`` and, if ``dense``, their LSA."""
        tokens = _tokens(texts)
        if (tokens == "").all():
            raise InputError(
                f"The text column {name!r} has no words. Name the right one with {option('text')}."
            )
        every = _vectorizer().fit(tokens)
        # A term's idf falls with the number of texts that have it, from this for one text.
        repeated = every.idf_ < 1 + np.log((1 + len(texts)) / 2) - 1e-9
        most = min(max(repeated.sum(), _FEW_TERMS), _MAX_TERMS_FOR_LSA if dense else _MAX_TERMS)
        kept = np.argsort(every.idf_, kind="stable")[:most]
        plain = cls(every.get_feature_names_out()[kept].tolist(), every.idf_[kept], None)
        return replace(plain, scaler=BlockScaler.fit(plain.transform(texts))) if dense else plain

    def transform(self, texts: pl.Series) -> Matrix:
        """The (text, term) weights, or their LSA components if there is a scaler."""
        if texts.is_empty():
            matrix = sparse.csr_array((0, len(self.terms)))
        else:
            vectorizer = _vectorizer(self.terms)
            vectorizer.idf_ = self.idf
            matrix = sparse.csr_array(vectorizer.transform(_tokens(texts)))
        return self.scaler.transform(matrix) if self.scaler else matrix

    @property
    def width(self) -> int:
        """The number of output columns."""
        return len(self.scaler.center if self.scaler else self.terms)


def _tokens(texts: pl.Series) -> pl.Series:
    """Each text as its tokens, with a space between them."""
    return texts.str.normalize("NFKC").str.to_lowercase().str.extract_all(_TOKEN).list.join(" ")


def _vectorizer(terms: list[str] | None = None) -> "TfidfVectorizer":
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(
        lowercase=False,
        token_pattern="[^ ]+",
        ngram_range=(1, 2),
        sublinear_tf=True,
        vocabulary=terms,
    )
