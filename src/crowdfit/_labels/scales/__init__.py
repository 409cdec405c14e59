"""What a label means, with one module for each kind of label."""
