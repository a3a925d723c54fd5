"""Conversion of stored FCS values to linear units, by $PnE, $PnG and $TIMESTEP."""

import numpy as np

from ...utils.arrays import FloatArray
from ...utils.diagnostics import Code, Diagnostic
from .fcs_segments import Keywords, UnsupportedFcsError

_N_COMPARED_EVENTS = 2000
_MAX_LOG_RATIO_SPREAD = 0.01  # between a channel and its logarithmic copy


def convert_to_linear(channels: FloatArray, keywords: Keywords) -> list[Diagnostic]:
    """Convert `channels`, of shape (n_channels, n_events), to linear units in place."""
    diagnostics = []
    gains = {}
    has_applied_gains = "FLOWCORE_FCSPNGTRANSFORM" in keywords
    for channel, values in enumerate(channels, 1):
        name = keywords.get(f"P{channel}N", f"P{channel}")
        value_range = keywords.get_number(f"P{channel}R")
        gain = keywords.get_number(f"P{channel}G")
        if keywords.get_data_type(channel) == "I" and value_range >= 1:
            values %= 2 ** np.ceil(np.log2(value_range))  # bits above the range are flags
        if keywords.get_number(f"P{channel}E"):  # a logarithmic channel has no gain
            diagnostics += _invert_log_amplifier(values, keywords, channel, name)
        elif name.casefold() == "time":
            values *= keywords.get_number("TIMESTEP") or 1
        elif gain not in (0, 1) and not has_applied_gains:
            values /= gain
            gains[name] = gain
    if gains:
        diagnostics.append(Diagnostic(Code.FCS_GAINS, {"channels": gains}))
    return diagnostics


def _invert_log_amplifier(
    values: FloatArray, keywords: Keywords, channel: int, name: str
) -> list[Diagnostic]:
    """Convert in place the `values` of a `channel`, counted from 1, whose $PnE is logarithmic."""
    keyword = f"P{channel}E"
    decades = keywords.get_number(keyword)
    minimum = keywords.get_number(keyword, 1) or 1
    value_range = keywords.get_number(f"P{channel}R")
    if keywords.get_data_type(channel) == "I":
        if not value_range:
            cause = f"{name} is on a log scale with no range ($P{channel}R)"
            raise UnsupportedFcsError.from_cause(cause)
        values[:] = minimum * 10 ** (decades * values / value_range)
        return []
    # The standard allows only linear floats, but Guava instruments store decimal logarithms.
    if ((values >= 0) & (values <= decades)).all():
        values[:] = minimum * 10**values
        return [Diagnostic(Code.FCS_LOG_FLOATS, {"channel": name})]
    if ((values % 1 == 0) & (values >= 0) & (values < value_range)).all():
        cause = f"{name} holds floats that may be logs (${keyword}) or linear"
        raise UnsupportedFcsError.from_cause(cause)
    return [Diagnostic(Code.FCS_LINEAR_FLOATS, {"channel": name, "keyword": keyword})]


def find_log_copies(channels: FloatArray, keywords: Keywords) -> list[int]:
    """Return the indices of the logarithmic `channels` that are proportional to a linear one.

    `channels` are in linear units. Events at either limit of the log amplifier are not compared.
    """
    channel_numbers = range(1, len(channels) + 1)
    is_log = np.array([keywords.get_number(f"P{number}E") > 0 for number in channel_numbers])
    linear_channels = channels[~is_log, :_N_COMPARED_EVENTS]
    indices = []
    for index in np.flatnonzero(is_log):
        values = channels[index, :_N_COMPARED_EVENTS]
        is_in_range = (values > values.min()) & (values < values.max())
        if is_in_range.sum() >= 10:
            ratios = linear_channels[:, is_in_range] / values[is_in_range]
            low, high = np.quantile(ratios, [0.1, 0.9], axis=1)
            if (high - low < _MAX_LOG_RATIO_SPREAD * low).any():
                indices.append(int(index))
    return indices
