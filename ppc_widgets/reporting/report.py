"""The base classes of results, which show themselves as text or HTML: a title, a figure, a table and messages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ppc_widgets.reporting.html import NO_MATH_CLASSES, Html, join_html, render_figure_html, render_html
from ppc_widgets.reporting.tables import Table, render_table_html, render_table_text
from ppc_widgets.runtime.picklable import Picklable
from ppc_widgets.text import format_list, format_suggestion
lazy from ppc_widgets.plots.figures import Figure


@dataclass(frozen=True)
class ReportContent:
    """The text of a result. It is shown in the order `title`, `table`, `messages`; any of them may be empty."""

    title: str
    messages: Sequence[str] = ()
    table: Table = ()

    def render_text(self) -> str:
        """Return the content as plain text."""
        lines = [self.title, *render_table_text(self.table), *self.messages]
        return "\n".join(line for line in lines if line)

    def render_html(self, figure: Figure | None = None) -> Html:
        """Return the content as HTML, with `figure` below the title."""
        parts = []
        if self.title:
            parts.append(render_html(t"<div><b>{self.title}</b></div>"))
        if figure is not None:
            parts.append(render_figure_html(figure, self.title))
        if self.table:
            parts.append(render_table_html(self.table))
        for message in self.messages:
            parts.append(render_html(t'<div style="opacity:.8;max-width:52em">{message}</div>'))
        return render_html(t'<div class="{NO_MATH_CLASSES}">{join_html(parts)}</div>')


class Report(Picklable):
    """A result that prints as text and displays as HTML. Subclasses define `build_content`, and perhaps `figure`."""

    def build_content(self) -> ReportContent:
        """Return the title, table and messages that this result shows."""
        raise NotImplementedError

    def figure(self) -> Figure | None:
        """Plot the result.

        Returns
        -------
        matplotlib.figure.Figure or None
            None if this kind of result has no plot.
        """
        return None

    def _repr_html_(self) -> str:
        return str(self.build_content().render_html(self.figure()))

    def __repr__(self) -> str:
        return self.build_content().render_text()


class MappingReport[Value](Report, Mapping[str, Value]):
    """A result that is also a read-only mapping. Subclasses store its items in `by_name`."""

    by_name: Mapping[str, Value]

    def __getitem__(self, name: str) -> Value:
        if name not in self.by_name:
            hint = format_suggestion(str(name), self.by_name) or f"There are {format_list(self.by_name)}."
            raise KeyError(f"There is no {name} here. {hint}")
        return self.by_name[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.by_name)

    def __len__(self) -> int:
        return len(self.by_name)


def format_convergence_warnings(problems: Sequence[str]) -> list[str]:
    """Return the messages that lead any result of a fit with these diagnostic `problems`: one, or none."""
    return [f"The fit cannot be trusted. {problems[0]}"] if problems else []
