"""The parts of ``AutoAggregator``: two models, discounts for copies, and calibration."""
