"""Logistic regression with a model of the annotators, fitted by EM."""
