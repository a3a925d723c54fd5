"""The thresholds of clustering. docs/methods.md describes the procedure that uses them."""

# Blank rows
MIN_BLANK_ZEROS = 3  # in columns whose background is otherwise well above zero
MAX_BLANK_PROPORTION = 0.3  # of zeros in such a column
MIN_BLANK_ENRICHMENT = 5  # blank rows over the number that independent zeros would give

# Features. Their unit is the sd of the widest column, or of each column if units differ.
MAX_STANDARDIZED_SD = 5  # of every column, in a table that is standardized or transformed already
MIN_POINT_MASS_PROPORTION = 0.05  # of a column's rows with one value
POINT_MASS_JITTER = 0.06  # the sd of the noise added to those rows
MAX_FACTOR_VARIANCE = 3  # within clusters, relative to that along the axes that separate them

# Microclusters
MICROCLUSTER_COUNT = 60  # in a table; doubled while there are half as many clusters
SUBCLUSTER_MICROCLUSTER_COUNT = 16  # in a cluster that is searched again
ROWS_PER_MICROCLUSTER = 20  # at least, on average, unless that leaves fewer than 8
RIDGE = 0.4  # added to every covariance, in multiples of the mean variance within microclusters

# The evidence for a split, at the default `overlap`. A separation is Ashman's D, and a density
# ratio is the density between the two sides over that at a peak.
OVERLAP = 0.1
MIN_CLUSTER_ROWS = 5
MAX_VALLEY_RATIO = 0.25  # relative to the lower peak
MIN_VALLEY_Z = 3  # a valley's depth in standard errors
MIN_SEPARATION = 3  # without a valley
MIN_GAP_SEPARATION = 3.7  # this suffices at any distance, if the border is as sparse as a valley
MIN_DISTANCE = 0.8  # between the means, relative to the table's spread; otherwise required
MAX_BORDER_RATIO = 0.55  # relative to the higher peak; a flat density has no border
SMALL_SAMPLE_PENALTY = 15  # over the smaller side's rows, subtracted from the separation
RARE_PROPORTION = 0.03  # a smaller side could be the tail of the larger one, so it requires
RARITY_SLOPE = 3  # this much more separation for each factor of 10
MIN_GATE_AGREEMENT = 0.7  # of each side's rows on its side of a marker's valley gate
MIN_GATED_PROPORTION = 0.05  # of all rows on each side, for such a gate to suffice

# Small tables
SMALL_TABLE_ROWS = 1000  # with fewer rows, a mixture selected by BIC is also tried
SMALL_CLUSTER_ROWS = 30  # if a cluster has fewer, a mixture with the same clusters sets the borders
MIXTURE_OVERLAP_FACTOR = 1.5  # multiplies `overlap` there, as BIC is itself evidence of a split

# Consensus
SUBSAMPLE_PROPORTION = 0.8
MIN_RESAMPLES = 12
MAX_RESAMPLES = 24
MIN_STABILITY = 0.75  # the mean Jaccard index of a stable cluster (Hennig 2007)
MIN_RECOVERY = 2 / 3  # the Jaccard index, or a side's recall, at which a resample recovers it

# Names
MIN_NAMING_SDS = 1.5  # between clusters' medians, for a marker to occur in their names
MIN_SIGN_AGREEMENT = 0.6  # of a cluster's rows on one side of a gate, for a plus or a minus

# Landmark registration
MIN_SPECIMEN_ROWS = 40  # to locate a peak
MAX_LANDMARK_VALLEY_RATIO = 0.75  # the density ratio of a valley between two landmarks
MIN_PEAK_PROPORTION = 0.025  # a smaller peak may be debris in one specimen and cells in another
MIN_TAIL_PROPORTION = 0.005  # of rows over 3 widths above a peak, to identify it as background
MAX_SPACING_RATIO = 1.7  # between the spacing of a specimen's peaks and that of the landmarks
MIN_SHIFT_WIDTHS = 0.15  # in peak widths; a peak's shape alone moves its position this far
MAX_SHIFT_WIDTHS = 0.8  # a single peak's shift of up to this many widths is always staining
MAX_SHIFT_SPACING = 0.4  # its largest staining shift, relative to the landmarks' spacing
RESPONSE_ALPHA = 0.002  # of the test that a treatment explains the shifts
