"""The column names of the synapse study's headerless file."""

MARKERS = (
    *("Synap_1", "Synap_2", "VGlut1_1", "VGlut1_2", "VGlut2", "VGlut3", "PSD", "Glur2", "NDAR1"),
    *("NR2B", "GAD", "VGAT", "PV", "Gephyr", "GABAR1", "GABABR", "CR1", "5HT1A", "NOS", "TH"),
    *("VACht", "Synapo", "Tubuli", "DAPI"),
)
FEATURES = ("Int_Bright", "Local_Bright", "Dist_COM", "MOI")
COLUMNS = [f"{marker}_{feature}" for marker in MARKERS for feature in FEATURES]


def get_synapse_names(n_columns: int) -> dict[int, str]:
    """Return the study's names by column index, if `n_columns` is 96 or 144; otherwise none.

    With 144 columns, each marker's fifth and sixth features get no name and are not read.
    """
    if n_columns not in (96, 144):
        return {}
    stride = n_columns // len(MARKERS)
    indices = [index for index in range(n_columns) if index % stride < len(FEATURES)]
    return dict(zip(indices, COLUMNS, strict=True))
