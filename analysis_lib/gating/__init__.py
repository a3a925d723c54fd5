"""One column: modality, gates, gate transfer, controls and filter expressions."""
