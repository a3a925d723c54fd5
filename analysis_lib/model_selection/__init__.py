"""The number of components: likelihood-ratio tests, BIC, power and intervals."""
