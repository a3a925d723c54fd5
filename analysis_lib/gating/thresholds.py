"""The thresholds of gating. The methods paragraph of a report quotes some of them."""

# Tests
ALPHA = 0.01  # the level of every test that affects a verdict
SKEW_REPLICATES = 1999  # the default for `n_boot_skew`

# The density
MAX_STALLED_COMPONENTS = 3  # the search ends after this many in a row that do not improve it
MIN_LOGLIK_GAIN = 0.01  # per row, for an improvement; in a large sample BIC alone never stops

# Sample sizes
MIN_ROWS = 40  # for a verdict, or in a control
MIN_DISTINCT_VALUES = 5  # with fewer, a column is a label or a score
MIN_MODE_ROWS = 15  # on each side of a valley
MAX_OUTLIERS = 4  # at each end; more rows than this are part of the distribution
MIN_NEGATIVE_PROPORTION = 0.008  # a smaller mode on the negative side is debris
MIN_MAJOR_PROPORTION = 0.08  # of rows; fewer are rare, as dropouts or the end of a tail are

# Valleys. A density ratio is the density at the antimode over that at the lower peak.
MAX_VALLEY_RATIO = 0.7
MAX_DIP_RATIO = 0.85  # of a dip, which is too shallow or too uncertain for a valley
DIP_ALPHA = 0.3  # the level of a dip's count test
MIN_GAP_SEPARATION = 4.1  # Ashman's D above which the skew test can confirm a valley
MIN_WIDE_GAP_SEPARATION = 4.4  # needs no test; the halves of a uniform distribution give 3.5
MAX_GAP_RATIO = 0.5  # the density ratio of such a gap
MAX_GAP_EDGE_ROWS = 0.25  # in the larger mode next to a gap, relative to the smaller mode's rows
PLATEAU_TILT = 1  # log density added from peak to peak, to find the start of a flat valley
MIN_PLATEAU_LENGTH = 0.1  # of the distance between the peaks, before and after that start

# Point masses
MAX_NEAR_POINT_MASS = 0.02  # rows in the gap next to one, relative to the smaller side's rows
MAX_SINGLE_COUNT = 1.5  # rows with a lower median, next to zeros, may be single counts
MIN_JITTER_RATIO = 1.5  # the density just below zero over that just above, if zeros are jittered
MIN_CENSORED_PROPORTION = 0.05  # of rows at the minimum, for a column to be left-censored
MAX_SIGNAL_PROPORTION = 0.5  # of rows above the minimum, for a column to be zero-inflated
MAX_NOISE_COUNTS = 5  # this many counts, or multiples of a single count, can be background

# The skew test
PEAK_BASE_OFFSET = 1.5  # of a peak's base below its 10th percentile, in distances to the 25th
NOISY_PEAK_BASE_OFFSET = 1.75  # the same, with noise about zero
FLANK_TOLERANCE = 1.1  # the factor by which a flank may widen faster than a lognormal's
BREADTH_TOLERANCE = 0.03  # by which the between-class variance may exceed a Gaussian's

# Fallback gates
MIN_SHOULDER_VARIANCE = 0.68  # between Otsu's two classes; a Gaussian gives 0.64
CENSORED_VARIANCE_MARGIN = 0.06  # added to that, because censoring flattens any peak
MAX_GATE_DENSITY = 0.82  # at a shoulder's gate or an elbow, relative to the peak
MIN_TRUNCATION_DENSITY = 0.25  # the geometric mean at the ends of the range, relative to the peak
MAX_FLAT_SHOULDER_DENSITY = 0.3  # relative to the peak
MAX_FLAT_SHOULDER_RATIO = 1.6  # between the widths of its quintiles
MIN_BRIGHT_RATIO = 15  # the median of a bright peak over the width of the noise about zero
MIN_EXTREME_ROWS = 3
MAX_EXTREME_ROWS = 20
MIN_EXTREME_SPACING_RATIO = 20  # their weighted spacing from the other rows, over the inner ones
TAIL_EXPONENT = 1 / 3  # of the density, in the triangle method
NOISY_TAIL_EXPONENT = 0.5  # noise about zero ends sooner than a skewed background does
TAIL_END_QUANTILE = 0.9995  # where the triangle's line ends
BASE_END_QUANTILE = 0.99  # the same, for the base of a peak

# Intervals
MIN_RELATIVE_SCORE = 0.88  # of a fallback gate's criterion, within its interval
SCORE_MARGIN = 0.03  # subtracted from that bound
VALLEY_INTERVAL_RISE = 0.5  # in the square root of a window's count: one standard error

# Controls
CONTROL_QUANTILE = 0.995  # the gate
CONTROL_INTERVAL = (0.99, 0.999)  # the quantiles at the ends of its interval
MAX_CONTROL_RATIO = 0.5  # a control's proportion of positives over that of the other rows
MIN_CONTROL_EXCEEDANCE = 0.03  # of the other rows beyond its gate, if they are shifted from it
MIN_CONTROL_T = 3  # the t statistic of that shift
FALSE_POSITIVE_COST = 10  # relative to a missed positive, in a rare response

# Specimens
MAX_POOLED_ROWS = 1_000_000  # assessed in all specimens together; proportions count every row
MIN_SUBSAMPLE_ROWS = 10_000  # assessed in each specimen, even beyond that limit
MIN_ON_PEAK_DENSITY = 0.6  # at a transferred gate, relative to the peak, for a warning

# Gate transfer
MIN_REFERENCE_PROPORTION = 0.25  # of specimens with a valley, for only those to be the reference
MIN_DEBRIS_POSITIVES = 0.9  # of rows beyond a gate that few specimens have, if it cuts off debris
TAIL_OFFSET_QUANTILE = 0.9  # of the reference's tail gates; other kinds use the median
MAX_STAINING_SHIFT = 3  # multiples of the root mean square shift of the negative peaks
MAX_VALLEY_SPECIMEN_VARIANCE = 0.5  # of a pooled valley gate's calls, between specimens
MAX_FALLBACK_SPECIMEN_VARIANCE = 0.1  # the same, for a pooled fallback gate
