"""The Kaplan-Meier estimator of a survival function."""

import numpy as np


def estimate_kaplan_meier(
    times: np.ndarray, is_event: np.ndarray, last_in_ties: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct event times, and the estimated probability of surviving beyond each.

    Parameters
    ----------
    times
        The time of each event or censoring.
    is_event
        True for an event, and False for a censored time.
    last_in_ties
        Whether an event follows the censorings at the same time, as when censoring itself is the event.
    """
    event_times, event_counts = np.unique(times[is_event], return_counts=True)
    sorted_times = np.sort(times)
    if last_in_ties:
        at_risk = len(times) - np.searchsorted(sorted_times, event_times, "right") + event_counts
    else:
        at_risk = len(times) - np.searchsorted(sorted_times, event_times, "left")
    return event_times, np.cumprod(1 - event_counts / at_risk)
