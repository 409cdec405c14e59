"""The check that follows every fit of a model of classes."""
