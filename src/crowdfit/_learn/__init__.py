"""Every model that is trained on features and crowd labels."""
