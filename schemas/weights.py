"""A model's weights and limits."""

MINI_DESCRIPTION = "tabsweep's embedded mini model (not TabPFN's published weights)"
