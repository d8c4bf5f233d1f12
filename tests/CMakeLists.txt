# The Check suites.
