"""Columns of a product of factors that the others already span, as where no row has some pair of levels."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from regmodel.design.sample import Sample
from regmodel.design.terms import DetachedLevel, Factor, Product, Term
from regmodel.errors import listing

# A column is spanned by others if less than this share of its squared length lies outside their span.
_SPANNED = 1e-10


def ready_for(sample: Sample, rows: np.ndarray) -> Sample:
    """The sample without the columns that cannot be fitted on `rows`: the constant ones, and the aliased ones."""
    sample = _with_absent_levels_at_the_reference(sample.varying_on(rows))
    terms = list(sample.terms)
    gone: list[str] = []
    for place, term in enumerate(sample.terms):
        if not _is_wide_product_of_a_factor(term):
            continue
        parents = [sample.terms[sample.term_position[names[0]]] for names in sample.parents[term.name]]
        keep = _independent(sample, rows, parents, term)
        if keep.any() and not keep.all():
            terms[place] = term.keeping(keep.tolist())
            gone += [column for column, stays in zip(term.columns, keep, strict=True) if not stays]
    if not gone:
        return sample
    reason = "the other columns of its product and of that one's parents span it"
    note = f"Left out {listing(gone)}: each adds nothing to its product's other columns and parents."
    return replace(
        sample.with_terms(terms), left_out=sample.left_out | dict.fromkeys(gone, reason), notes=(*sample.notes, note)
    )


def _is_wide_product_of_a_factor(term: Term) -> bool:
    return isinstance(term, Product) and term.width > 1 and any(isinstance(leaf, Factor) for leaf in term.leaves())


def _with_absent_levels_at_the_reference(sample: Sample) -> Sample:
    """A level that no fitting row has predicts as the reference, and so shares a detached reference's dummy."""
    terms = list(sample.terms)
    for place, term in enumerate(terms):
        if isinstance(term, DetachedLevel) and term.keeper_level is None and term.source in sample.term_position:
            factor = terms[sample.term_position[term.source]]
            assert isinstance(factor, Factor)
            terms[place] = replace(term, baseline=factor.baseline)
    return sample if tuple(terms) == sample.terms else sample.with_terms(terms)


def _independent(sample: Sample, rows: np.ndarray, before: list[Term], term: Term) -> np.ndarray:
    """Which of a term's columns add to the span of the intercept, of the terms `before`, and of its later columns."""
    names = [*(column for other in before for column in other.columns), *term.columns[::-1]]
    block = sample.gather(rows, np.array([sample.column_position[name] for name in names]))
    if sample.has_intercept:
        block -= block.mean(axis=1, keepdims=True)
    block /= np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1e-300)
    return independent_columns(block @ block.T)[::-1][: term.width]  # the term's columns came last, and in reverse


def independent_columns(gram: np.ndarray) -> np.ndarray:
    """Which columns of length 1 add to the span of those before them."""
    # A small ridge lets Cholesky pass a dependent column, whose pivot then shows it up.
    pivots = linalg.lapack.dpotrf(gram + _SPANNED / 100 * np.eye(len(gram)))[0].diagonal()
    return np.asarray(pivots**2 > _SPANNED * len(gram))
