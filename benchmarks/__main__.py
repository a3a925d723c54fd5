"""Run the benchmarks named, or all, and print the tables that docs/validation.md holds."""

import importlib
import os
import sys

NAMES = (
    *("one_column_validity", "many_column_validity", "verdicts", "real_gates", "groups"),
    *(
        "random_columns",
        "specimens",
        "comparisons",
        "simulation_studies",
        "real_data_studies",
        "reading_speed",
        "bootstrap_speed",
        "grid_speed",
        "mclust_models",
        "functions",
        "batches",
        "full_study",
    ),
)

os.environ["MIXCOUNT_PROGRESS"] = "0"
for name in sys.argv[1:] or NAMES:
    importlib.import_module(f"benchmarks.{name}").main()
