"""The throttling of the progress bar, with a simulated clock."""

from ppc_widgets.widgets.progress import ProgressBar


def collect_updates(*report_times):
    """Return the HTML that a bar publishes if it starts at time 0, gets a report at each time, and is closed."""
    updates = []
    clock = iter((0, *report_times))
    bar = ProgressBar(updates.append, lambda: next(clock))
    for _ in report_times:
        bar.report_progress(0.5, "<Sampling>")
    bar.close()
    return updates


def test_short_job_shows_no_bar():
    assert collect_updates(0.1, 0.9) == []


def test_long_job_shows_a_throttled_bar_that_is_removed_at_the_end():
    first, _, last = collect_updates(0.5, 1.1, 1.11, 1.12, 1.3)
    assert 'value="0.500"' in first
    assert "&lt;Sampling&gt;" in first
    assert last == ""
