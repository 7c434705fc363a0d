"""The report's own templates: its page, its LaTeX and its queries."""

from tabsweep.orchestrator.exhibits.rendering import renderer

render = renderer("tabsweep.orchestrator.report")
