"""``Annotations``, the one data type: who labelled what, and what a label means."""
