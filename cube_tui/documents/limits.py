"""These limits keep a small file from growing into a huge value."""

MAX_BYTES = 4 * 2**20
MAX_VALUES = 200_000
MAX_INTEGER_BITS = 14_000  # Python writes no integer of over 4,300 digits.
# The next two apply to YAML once its aliases are written out. The values include those that a merge overrides.
MAX_EXPANDED_VALUES = 5 * MAX_VALUES
MAX_EXPANDED_CHARACTERS = 2**24
