"""API tokens, and the API's reference."""

from datetime import timedelta

from csp.decorators import csp_update
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from evalsite.accounts.tokens import create_token, revoke_token, visible_tokens
from evalsite.pages.shell import PageRequest, enter_project_at, posted, status_of


class TokenForm(forms.Form):
    name = forms.CharField(label=_("What it is for"), max_length=100)
    days = forms.TypedChoiceField(
        label=_("Expires"),
        choices=[
            (30, _("In 30 days")),
            (90, _("In 90 days")),
            (365, _("In a year")),
            ("", pgettext_lazy("expiry", "Never")),
        ],
        coerce=int,
        initial=90,
        required=False,
    )


@never_cache
def tokens(request: PageRequest, slug: str) -> HttpResponse:
    actor, project = request.user, enter_project_at(request, slug, None)
    form, secret = TokenForm(posted(request)), None
    if form.is_valid():
        name, days = form.cleaned_data["name"], form.cleaned_data["days"]
        ends = timezone.now() + timedelta(days=days) if days else None
        secret = create_token(actor=actor, project_id=project.pk, name=name, expires_at=ends)[1]
        form = TokenForm()
    listed = visible_tokens(actor=actor, project_id=project.pk).order_by("-pk")
    context = {"form": form, "secret": secret, "tokens": listed}
    return render(request, "accounts/tokens.html", context, status=status_of(form))


@require_POST
def revoke(request: PageRequest, slug: str, token_id: int) -> HttpResponse:
    project = enter_project_at(request, slug, None)
    revoke_token(actor=request.user, project_id=project.pk, token_id=token_id)
    messages.success(request, _("The token is revoked."))
    return redirect("tokens", slug)


@require_safe
@csp_update({"img-src": ["'self'", "data:"]})  # Swagger UI's stylesheet embeds its icons.
def api_reference(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/api_reference.html")


urlpatterns = [
    path("projects/<str:slug>/tokens/", tokens, name="tokens"),
    path("projects/<str:slug>/tokens/<int:token_id>/revoke/", revoke, name="revoke-token"),
    path("api/v1/docs/", api_reference, name="api-reference"),
]
