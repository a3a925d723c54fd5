"""Redraw the simulated examples in reports.md: python docs/images/draw.py"""

from pathlib import Path

import analysis_lib as al

EXAMPLES = {
    "one-population": ("Synap_1_Int_Bright", "none"),
    "two-groups": ("GAD_Int_Bright", "auto"),
    "tail": ("TH_Int_Bright", "auto"),
}

table = al.simulate_synapses(5000).table
for name, (column, transform) in EXAMPLES.items():
    values = table[column].rename(f"simulated {column}")
    plot = al.plot_assessment(al.assess(values, transform=transform, n_boot=19))
    plot.savefig(Path(__file__).with_name(f"{name}.png"), dpi=80)
