"""Small pieces that any page may use: {% load common %}."""

from datetime import datetime, timedelta

from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

register = template.Library()


@register.filter
def when(moment: datetime) -> str:
    """How long ago, with the exact time on hover."""
    recent = abs(timezone.now() - moment) < timedelta(minutes=1)
    return format_html(
        '<time datetime="{}" title="{}">{}</time>',
        moment.isoformat(timespec="seconds"),
        f"{moment:%Y-%m-%d %H:%M %Z}",
        _("just now") if recent else naturaltime(moment),
    )


@register.simple_tag(takes_context=True)
def current(context: template.Context, *starts: str) -> str:
    """Marks a link when the page's path begins with one of these. "/" means only itself."""
    path = context["request"].path
    is_here = any(path == start if start == "/" else path.startswith(start) for start in starts)
    return SafeString('aria-current="page"') if is_here else ""


@register.simple_block_tag
def table(content: str, *headings: str, wide_only: str = "") -> str:
    """Around its rows. Phones leave out the columns in `wide_only`, such as "2 3"."""
    cells = [
        ("th" if text else "td", "wide-only" if str(place) in wide_only.split() else "", text)
        for place, text in enumerate(headings, start=1)
    ]
    head = format_html_join("", '<{0} class="{1}">{2}</{0}>', cells)
    return format_html(
        '<div class="table-frame"><table class="table">{}<tbody>{}</tbody></table></div>',
        format_html("<thead><tr>{}</tr></thead>", head) if head else "",
        content,
    )
