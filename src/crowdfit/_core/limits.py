"""Sizes past which crowdfit refuses input before allocating for it."""

MAX_CLASSES = 2_000

# Unpacked sizes. Text, in the manifest or in one array of ids, takes far more room once it is read.
MAX_MODEL_BYTES = 16 * 2**30
MAX_MANIFEST_BYTES = 2**30
MAX_MODEL_ENTRIES = 100_000
