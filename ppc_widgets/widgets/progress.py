"""A progress bar in plain HTML, which a front end displays even while the kernel is too busy to serve a widget."""

import time
from collections.abc import Callable
from html import escape

DELAY_SECONDS = 1.0  # before the bar appears
UPDATE_INTERVAL_SECONDS = 0.1
PREVIEW_INTERVAL_FACTOR = 8  # the interval between previews, as a multiple of the last one's rendering time


class ProgressBar:
    """Converts progress reports to throttled HTML updates. A job shorter than `DELAY_SECONDS` shows nothing.

    `publish` displays the HTML in place of the previous one; an empty string removes it. `clock` returns seconds.
    """

    def __init__(self, publish: Callable[[str], None], clock: Callable[[], float] = time.monotonic) -> None:
        self._publish = publish
        self._clock = clock
        self._next_update_time = clock() + DELAY_SECONDS
        self._next_preview_time = self._next_update_time
        self._preview_html = ""
        self._is_visible = False

    def report_progress(self, fraction: float, stage: str, preview: Callable[[], str] | None = None) -> None:
        """Show that `fraction` of the job is done, during `stage`. `preview` returns HTML of the partial result."""
        now = self._clock()
        if now < self._next_update_time:
            return
        self._next_update_time = now + UPDATE_INTERVAL_SECONDS
        self._is_visible = True
        if preview is not None and now >= self._next_preview_time:
            self._preview_html = preview()
            rendering_seconds = self._clock() - now
            self._next_preview_time = now + max(DELAY_SECONDS, PREVIEW_INTERVAL_FACTOR * rendering_seconds)
        value = min(max(fraction, 0.0), 1.0)
        self._publish(
            '<div class="ppc-progress" style="display:flex;flex-wrap:wrap;align-items:center;gap:4px 12px">'
            f'<progress value="{value:.3f}" aria-label="Progress" style="width:220px;accent-color:#4589c6"></progress>'
            f"<span>{escape(stage)}</span></div>{self._preview_html}"
        )

    def close(self) -> None:
        """Remove the bar, if it was shown."""
        if self._is_visible:
            self._is_visible = False
            self._publish("")
