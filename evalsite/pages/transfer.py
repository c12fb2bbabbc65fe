"""Importing a file, downloading a run, and the config's schema."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import BadRequest, ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.cache import cache_control
from django.views.decorators.http import require_http_methods, require_safe
from django.views.decorators.vary import vary_on_headers
from django_htmx.http import HttpResponseClientRedirect

from evalsite.accounts.roles import Ability
from evalsite.configs.plan import ConfigError
from evalsite.configs.schema import config_schema
from evalsite.configs.tables import WORKBOOK_ENDINGS
from evalsite.pages.runs import enter_run
from evalsite.pages.shell import PageRequest, enter_project_at, posted, status_of
from evalsite.runs.exports.downloads import download
from evalsite.runs.imports.files import ENDINGS, Choices, import_upload
from evalsite.runs.imports.outputs import CHECKS, DEFAULT_CHECK, against_reference
from evalsite.runs.imports.previews import Preview, preview_of
from evalsite.runs.imports.roles import Role
from evalsite.runs.imports.sources import Source

ROLE_NAMES = {
    Role.INPUT: _("Input"),
    Role.REFERENCE: _("Reference"),
    Role.OUTPUT: _("Output"),
    Role.TAG: _("Tag"),
    Role.IGNORE: _("Leave out"),
}


class ImportForm(forms.Form):
    """The browser keeps the file and sends it with each step, so the server holds nothing."""

    file = forms.FileField(
        label=_("File"),
        help_text=_("Up to 50 MB. A larger JSON file fits if you gzip it."),
        widget=forms.FileInput({"accept": ",".join([*ENDINGS, ".gz"])}),
    )
    sheet = forms.CharField(
        label=_("Sheet"), required=False, widget=forms.TextInput({"placeholder": _("The first")})
    )
    check = forms.ChoiceField(
        label=_("Compare outputs with the reference"), choices=CHECKS.items(), required=False
    )
    suite = forms.CharField(
        label=_("Name"),
        help_text=_("Runs with the same name are compared over time."),
        required=False,
        max_length=200,
        widget=forms.TextInput({"placeholder": _("Named after the file")}),
    )

    def source(self) -> Source:
        file = self.cleaned_data["file"]
        return Source(file.read(), file.name, self.cleaned_data["sheet"])

    def keep_chosen_roles(self, preview: Preview) -> None:
        """By position, since a browser changes line ends in a name."""
        chosen = self.data.getlist("role")  # type: ignore[attr-defined]
        if len(chosen) == len(preview.roles) and set(chosen) <= set(Role):
            preview.roles = dict(zip(preview.roles, map(Role, chosen), strict=True))

    def choices(self, preview: Preview) -> Choices:
        suite, check = self.cleaned_data["suite"], self.cleaned_data["check"] or DEFAULT_CHECK
        standard = None if check == DEFAULT_CHECK else against_reference(check)
        return Choices(suite, preview.roles, standard)


@require_http_methods(["GET", "HEAD", "POST"])
@vary_on_headers("HX-Request")
def import_page(request: PageRequest, slug: str) -> HttpResponse:
    project = enter_project_at(request, slug, Ability.EDIT)
    form = ImportForm(posted(request), request.FILES or None)
    context: dict[str, Any] = {"form": form, "role_names": ROLE_NAMES.items()}
    if form.is_valid():
        source = form.source()
        context["is_workbook"] = source.ending in WORKBOOK_ENDINGS
        try:
            preview = context["preview"] = preview_of(source)
            if "confirm" in request.POST:
                form.keep_chosen_roles(preview)
                run, is_new, _roles = import_upload(
                    project_id=project.pk,
                    actor=request.user,
                    source=source,
                    choices=form.choices(preview),
                )
                if not is_new:
                    messages.info(request, _("This file was imported before, as this run."))
                address = run.get_absolute_url()
                return HttpResponseClientRedirect(address) if request.htmx else redirect(address)
        except ConfigError as error:
            form.add_error(None, str(error))
    if shown := context.get("preview"):
        context["columns"] = [(*each, shown.samples[each[0]]) for each in shown.roles.items()]
    template = "transfer/import.html" + ("#preview" if request.htmx else "")
    return render(request, template, context, status=status_of(form))


@require_safe
def export(request: PageRequest, run_id: int, ending: str) -> HttpResponseBase:
    run = enter_run(request, run_id)
    try:
        return download(run=run, actor=request.user, ending=ending, query=request.GET)
    except ValidationError as error:
        raise BadRequest(error) from error


@login_not_required  # An editor fetches it, and has no session.
@require_safe
@cache_control(public=True, max_age=3600)
def schema(request: HttpRequest) -> HttpResponse:
    return JsonResponse(config_schema())


urlpatterns = [
    path("projects/<str:slug>/import/", import_page, name="import"),
    path("runs/<int:run_id>/export.<slug:ending>", export, name="export-run"),
    path("config-schema.json", schema, name="config-schema"),
]
