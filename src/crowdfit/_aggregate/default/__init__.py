"""``AutoAggregator``: two annotator models, averaged and calibrated."""
