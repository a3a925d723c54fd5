"""Thresholds of a comparison between conditions."""

CONTROL_WORDS = "control ctrl ref reference unstim unstimulated untreated vehicle wt baseline pre "
CONTROL_WORDS += (
    "before healthy normal mock naive placebo none pbs dmso saline sham uninfected wild"
)
LEVEL = 0.05
AMOUNTS = {"min": 1 / 60, "d": 24, "day": 24, "days": 24, "nm": 1e-3, "mm": 1e3}  # in h, or in µM
THROUGHOUT = 0.9  # of the specimens must share their number, for numbers to name subjects
MANY_PAIRS = 5  # with so many values, a column that crosses the levels is a subject by any name
LEAST_PARENT_ROWS = 5  # in a specimen's parent for a share, or in its population for a median
LEAST_UNITS, LEAST_OF_SEVERAL, LEAST_FOR_SLOPE = 3, 2, 5  # in each of two levels; of more; in all
LEAST_UNMIXED = 0.2  # the levels' variances are told apart only along singular values this large
RARE, ODDS_MARGIN = 0.05, 0.2  # a level's share; what is added to each, against the common share
MOST_CODES = 6  # a covariate with more numbers than this is a measurement
CODES_BEAR, MEASURES_BEAR = 0.35, 0.05  # the p at which another column may bear on an outcome
MOST_SETBACK = 0.1  # of the whole change, in any step of a trend
POWER, MOST_NEEDED = 0.8, 200
MOST_SHOWN = 30  # rows of medians; the table has all
