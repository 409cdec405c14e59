"""Near-copies in groups: ten annotators who share answers are one finding, not 45 pairs."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._audit.classes.audit import ClassAudit


def copy_groups(audit: ClassAudit) -> list[dict[str, Any]]:
    """Those whom a chain of near-copies joins. Groups and members with most labels come first."""
    pairs, people = audit.near_copies, audit.annotators
    if pairs.is_empty():
        return []
    place = {annotator: at for at, annotator in enumerate(people["annotator"])}
    first, second = ([place[one] for one in pairs[end]] for end in ("annotator", "other"))
    links = sparse.coo_array((np.ones(len(pairs)), (first, second)), shape=(len(people),) * 2)
    group = sparse.csgraph.connected_components(links, directed=False)[1]
    members = (
        people.with_columns(group=group)
        .sort("labels", descending=True, maintain_order=True)
        .group_by("group", maintain_order=True)
        .agg(pl.sum("labels"), members="annotator")
    )
    means = pairs.with_columns(group=group[first]).group_by("group")
    groups = members.join(
        means.agg(pl.mean("agreement", "expected")), "group", maintain_order="left"
    )
    return groups.sort("labels", descending=True, maintain_order=True).to_dicts()
