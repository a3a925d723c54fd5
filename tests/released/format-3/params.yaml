data: cells.csv
n_boot: 19
n_boot_skew: 99
max_k: 3
n_sim: 10
column_sizes: [50]
grid_max_k: 3
covariances: [diag, full]
sizes: [40]
