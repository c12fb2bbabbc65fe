"""Starting a run from the browser, and controlling one."""

import json
from collections.abc import Callable
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_http_methods, require_POST

from evalsite.accounts.models import Connection, Project
from evalsite.accounts.roles import Ability
from evalsite.configs.plan import ConfigError
from evalsite.pages.shell import PageRequest, enter_project, enter_project_at, number_in, posted
from evalsite.providers.connections import PREFIX
from evalsite.runs import control
from evalsite.runs.listing import find_run
from evalsite.runs.models import Column, Run
from evalsite.suites.models import SuiteVersion

_MOST_FAULTS = 50
_RECENT_COLUMNS = 10


def enter_run(request: PageRequest, run_id: int, ability: Ability = Ability.VIEW) -> Run:
    run = find_run(run_id)
    enter_project(request, run.project_id, ability)
    return run


def likeliest_first(project: Project) -> list[Connection]:
    """Its connections: those that wrote the latest outputs lead, and the default judge is last."""
    latest = Column.objects.filter(run__project=project).order_by("-pk")[:_RECENT_COLUMNS]
    used = {name.removeprefix(PREFIX) for name in latest.values_list("provider_name", flat=True)}
    found = project.connections.order_by("default_judge", "name")
    return sorted(found, key=lambda each: each.name not in used)


class ConfigForm(forms.Form):
    config = forms.CharField(
        label=_("Config"),
        help_text=_("promptfoo's YAML or JSON, with its prompts and tests inline."),
        widget=forms.Textarea({"class": "code", "rows": 26, "spellcheck": "false", "wrap": "off"}),
        required=False,
        strip=False,
    )
    upload = forms.FileField(
        label=_("Or upload a file, which replaces the text above"),
        widget=forms.FileInput({"accept": ".yaml,.yml,.json"}),
        required=False,
    )

    def clean(self) -> dict[str, Any]:
        text = self.cleaned_data.get("config", "")
        if upload := self.cleaned_data.get("upload"):
            try:
                text = upload.read().decode("utf-8-sig")
            except UnicodeDecodeError:
                raise forms.ValidationError(_("The file is not UTF-8 text.")) from None
            self.data = {"config": text}  # So that its faults can be fixed in place.
        if not text.strip():
            raise forms.ValidationError(_("Paste a config, or choose a file."))
        return {"config": text.replace("\r\n", "\n")}  # Browsers send every line end as CRLF.


@require_http_methods(["GET", "HEAD", "POST"])
def new_run(request: PageRequest, slug: str) -> HttpResponse:
    project = enter_project_at(request, slug, Ability.EDIT)
    connections = likeliest_first(project)
    form, faults = ConfigForm(posted(request), request.FILES or None), []
    if form.is_valid():
        text = form.cleaned_data["config"]
        try:
            return redirect(control.start_run(project=project, actor=request.user, text=text))
        except ConfigError as error:
            lines = dict(enumerate(text.split("\n"), start=1))
            faults = [(each, lines.get(each.place.line, "")) for each in error.faults]
    elif version := number_in(request.GET.get("version", "")):
        versions = SuiteVersion.objects.filter(suite__project=project, trusted=False)
        form.initial["config"] = get_object_or_404(versions, pk=version).source
    else:
        judged = any(each.default_judge for each in connections)
        provider = connections and json.dumps(
            f"connection:{connections[0].name}", ensure_ascii=False
        )
        starter = {"provider": provider, "judged": judged}
        form.initial["config"] = render_to_string("runs/starter.yaml", starter)
    context = {
        "form": form,
        "faults": faults[:_MOST_FAULTS],
        "fault_count": len(faults),
        "connections": connections,
    }
    return render(request, "runs/new.html", context, status=422 if faults or form.errors else 200)


@require_POST
def act(request: PageRequest, run_id: int, service: Callable[..., None]) -> HttpResponse:
    run = enter_run(request, run_id, Ability.EDIT)
    try:
        service(run=run, actor=request.user)
    except control.NeedsCommand as refusal:
        obstacle = str(refusal).removesuffix(refusal.command)
        context = {"run": run, "obstacle": obstacle, "command": refusal.command}
        return render(request, "runs/needs_command.html", context, status=409)
    except control.Refused as refusal:
        messages.error(request, str(refusal))
    else:
        if service is control.delete_run:
            messages.success(request, _("Run %d is deleted.") % run.number)
            return redirect("suite", run.suite_id)
    return redirect("run", run_id)


ACTIONS = {
    "cancel": control.cancel_run,
    "retry": control.retry_errors,
    "resume": control.resume_run,
    "delete": control.delete_run,
}
urlpatterns = [
    path("projects/<str:slug>/runs/new/", new_run, name="new-run"),
    *(
        path(f"runs/<int:run_id>/{name}/", act, {"service": service}, name=f"{name}-run")
        for name, service in ACTIONS.items()
    ),
]
