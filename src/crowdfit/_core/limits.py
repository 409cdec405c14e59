"""Sizes past which crowdfit refuses input before allocating for it."""

MAX_CLASSES = 2_000

# Unpacked sizes. The manifest holds the text ids, so it grows with the number of items.
MAX_MODEL_BYTES = 16 * 2**30
MAX_MANIFEST_BYTES = 2**30
MAX_MODEL_ENTRIES = 100_000
