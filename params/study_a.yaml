# The synapse study's analysis A, one column at a time, with its own sizes and settings.
# Give the study's file as DATA; without it, the rows are simulated.
pages: [load, marginal]
marginal_columns: [Int_Bright]  # all 96 are read, as the study's scaling depends on them
n_rows: 300
seed: 42
transform: study
max_k: 6
n_boot: 100
power_every_step: true
n_sim: 100
column_sizes: [20, 40, 60, 80, 100, 120, 140, 160, 180, 200, 220, 240, 260, 280, 300, 320, 340,
  360, 380, 400, 420, 440, 460, 480, 500]
