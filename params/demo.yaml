# A tour on simulated synapses: the brightness of each of the 24 markers.
simulated_rows: 20000
columns: [Int_Bright]
n_boot: 199
