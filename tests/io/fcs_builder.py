"""A byte-level FCS writer, for layouts and invalid keywords that FlowIO cannot write."""

import numpy as np

HEADER_BYTES = 58
MIN_SEGMENT_BYTES = 1000  # reserved for HEADER with TEXT, and again for the supplemental TEXT


def build_data_set(
    values,
    *,
    dtypes="<f4",
    version="3.1",
    supplemental=None,
    is_chained=False,
    detectors=("FITC-A", "PE-A"),
    vendor_keywords=None,
    **keywords,
):
    """Return the bytes of one FCS data set. Concatenate several to make a plate file.

    Parameters
    ----------
    values : array of shape (n_events, n_channels)
        The values to store.
    dtypes : str
        One NumPy type for all channels, or one for each, as in "<f4,<u4". It sets $PnB only, so
        pass `DATATYPE` and `BYTEORD` unless the values are little-endian 32-bit floats.
    version : str
        The version in the HEADER.
    supplemental : dict, optional
        Standard keywords for the supplemental TEXT segment.
    is_chained : bool
        Whether $NEXTDATA points to the byte after this data set.
    detectors : sequence of str
        The $PnN of each channel.
    vendor_keywords : dict, optional
        Keywords that are written without a dollar sign, such as {"WELL ID": "A01"}.
    **keywords
        Standard keywords, named without their dollar sign. Each adds to or replaces the defaults,
        and a value of None omits the keyword.
    """
    n_events, n_channels = np.shape(values)
    if len(detectors) != n_channels:
        raise ValueError(f"values has {n_channels} channels; got {len(detectors)} detectors.")
    channel_dtypes = dtypes.split(",") if "," in dtypes else [dtypes] * n_channels
    event_dtype = np.dtype([("", dtype) for dtype in channel_dtypes])
    data = np.rec.fromarrays(np.transpose(values), dtype=event_dtype).tobytes()

    defaults = {
        "MODE": "L",
        "BYTEORD": "1,2,3,4",
        "DATATYPE": "F",
        "PAR": n_channels,
        "TOT": n_events,
    }
    for index, detector in enumerate(detectors):
        prefix = f"P{index + 1}"
        defaults[f"{prefix}N"] = detector
        defaults[f"{prefix}B"] = 8 * event_dtype[index].itemsize
        defaults[f"{prefix}E"] = "0,0"
        defaults[f"{prefix}R"] = 1024
    supplemental_text = _encode_text(_add_dollar_signs(supplemental)) if supplemental else b""

    # TEXT contains the offsets that depend on its length, so double its space until it fits.
    segment_bytes = MIN_SEGMENT_BYTES
    while True:
        data_start = 2 * segment_bytes
        data_end = data_start + len(data) - 1
        offsets = {
            "BEGINDATA": data_start,
            "ENDDATA": data_end,
            "NEXTDATA": data_end + 1 if is_chained else 0,
        }
        if supplemental_text:
            offsets["BEGINSTEXT"] = segment_bytes
            offsets["ENDSTEXT"] = segment_bytes + len(supplemental_text) - 1
        standard_keywords = _add_dollar_signs(defaults | offsets | keywords)
        text = _encode_text(standard_keywords | (vendor_keywords or {}))
        if max(HEADER_BYTES + len(text), len(supplemental_text)) <= segment_bytes:
            break
        segment_bytes *= 2

    text_end = HEADER_BYTES + len(text) - 1
    header = f"FCS{version}    {HEADER_BYTES:8}{text_end:8}{data_start:8}{data_end:8}{0:8}{0:8}"
    primary_segments = (header.encode() + text).ljust(segment_bytes)
    return primary_segments + supplemental_text.ljust(segment_bytes) + data


def _add_dollar_signs(keywords):
    return {f"${key}": value for key, value in keywords.items()}


def _encode_text(keywords):
    """Return a TEXT segment delimited by slashes, without the `keywords` whose value is None."""
    pairs = [
        f"/{key}/{str(value).replace('/', '//')}"
        for key, value in keywords.items()
        if value is not None
    ]
    return ("".join(pairs) + "/").encode()
