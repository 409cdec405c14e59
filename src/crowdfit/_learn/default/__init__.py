"""The default classifier: a model of the annotators, and a blend of several learners."""
