"""Expectation-maximisation, written once: blocks of items, a driver, and the shared E-step."""
