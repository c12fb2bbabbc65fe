from django import template

from evalsite.runs.models import Run

register = template.Library()


@register.filter
def query_of(url: str) -> str:
    """With its question mark, if it has one."""
    return "".join(url.partition("?")[1:])


@register.filter
def is_uploaded(run: Run) -> bool:
    """Its outputs came from a spreadsheet, so it has no prompts. So has each of its re-grades."""
    may_be = bool(run.origin or run.regraded_from_id)
    return may_be and run.setup.has_only_uploads
