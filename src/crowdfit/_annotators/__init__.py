"""Models of annotators, which the aggregators, the learners and the audit share."""
