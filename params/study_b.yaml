# The synapse study's analysis B, all 96 columns together, with its own sizes and settings.
# Give the study's file as DATA; without it, the rows are simulated.
pages: [load, multivariate, power]
simulated_rows: 100000
grid_rows: 100000
seed: 1
transform: zscore
grid_max_k: 20
covariances: [spherical, tied, diag, full]
k0: 1
k1: 17
n_boot: 100
test: both  # the study's bootstrap, and the split test beside it
n_sim: 100
null_mixture: {weights: [1], means: [0], covariances: [1]}
alternative_mixture: {weights: [0.4, 0.2, 0.4], means: [-2, 0, 2], covariances: [1, 1, 1]}
sizes: [10, 60, 110, 160, 210, 260, 310, 360, 410, 460, 510, 560, 610, 660, 710, 760, 810, 860,
  910, 960]
