data: cells.csv
by: sample
compare: condition
pages: [marginal, multivariate, specimens]
n_boot: 19
n_boot_skew: 99
max_k: 2
n_sim: 10
column_sizes: [50]
grid_max_k: 2
covariances: [VEE]
