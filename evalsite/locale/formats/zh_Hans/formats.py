"""Django's Chinese writes 1000000. Counts are grouped here as they are in English."""

THOUSAND_SEPARATOR = ","
NUMBER_GROUPING = 3
