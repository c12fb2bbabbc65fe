"""Publishing a draft, and re-grading the previewed run with it."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from evalsite.accounts.roles import Ability
from evalsite.calibration.previews import replaces_checks
from evalsite.calibration.releases import Release
from evalsite.configs.plan import ConfigError
from evalsite.pages.rubric_changes import changes_between
from evalsite.pages.rubric_preview import shown_output
from evalsite.pages.rubric_shell import View, enter_rubric
from evalsite.pages.shell import PageRequest, posted, refusals_on, status_of
from evalsite.runs.control import Refused
from evalsite.runs.regrading import starting
from evalsite.runs.regrading.proposals import under_rubric
from evalsite.suites.contents import fingerprint, obstacles
from evalsite.suites.drafts import Overtaken
from evalsite.suites.publishing import MAX_REASON_LENGTH

_FAILURES_SHOWN = 100


class PublishForm(forms.Form):
    reason = forms.CharField(
        label=gettext_lazy("Why this version?"),
        max_length=MAX_REASON_LENGTH,
        widget=forms.Textarea({"rows": 2, "dir": "auto", "autofocus": True}),
    )
    bar = forms.ChoiceField(choices=[("stayed", "stayed"), ("moved", "moved")])
    confirmed = forms.BooleanField(required=False)
    seen = forms.CharField()


@require_http_methods(["GET", "HEAD", "POST"])
def publish(request: PageRequest, rubric_id: int) -> HttpResponse:
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    view, latest, form = View(request, rubric), rubric.latest, PublishForm(posted(request))
    release = Release(view.preview())
    if form.is_valid():
        given = form.cleaned_data
        try:
            with refusals_on(form):
                version = release.publish(
                    actor=request.user,
                    reason=given["reason"],
                    bar_moved=given["bar"] == "moved",
                    confirmed=given["confirmed"],
                    seen=given["seen"],
                )
                messages.info(request, _("Version %d is published.") % version.number)
                return HttpResponseClientRedirect(view.url) if request.htmx else redirect(view.url)
        except Overtaken:
            form.add_error(None, _("The draft has just changed. Look it over, and publish again."))
    preview = release.preview
    failing = preview.newly("fail")
    context = {
        "rubric": rubric,
        "view": view,
        "form": form,
        "number": rubric.latest_number + 1,
        "seen": fingerprint(rubric.draft),
        "obstacles": obstacles(rubric.draft, with_causes=False),
        "release": release,
        "changes": changes_between(latest.content, rubric.draft) if latest else [],
        "failing": [shown_output(preview, each) for each in failing[:_FAILURES_SHOWN]],
        "passing": [shown_output(preview, each) for each in release.some_new_passes],
        "newly": {"fail": len(failing), "pass": len(preview.newly("pass"))},
    }
    template = "rubrics/publish_form.html" if request.htmx else "rubrics/publish.html"
    return render(request, template, context, status=status_of(form))


@require_POST
def regrade(request: PageRequest, rubric_id: int) -> HttpResponse:
    """The run that was previewed, under the version that was published."""
    rubric = enter_rubric(request, rubric_id, Ability.EDIT)
    view, latest = View(request, rubric), rubric.latest
    try:
        if not (view.run and latest):
            raise Refused(_("This needs a finished run and a published version."))
        starting.check_untrusted_source(view.run, request.user)
        alone = replaces_checks(rubric, view.run, view.keep_own)
        draft = under_rubric(view.run, latest, alone=alone)
        with draft:
            return redirect("run-changes", starting.start(draft, request.user).pk)
    except (Refused, ConfigError) as refusal:
        messages.error(request, str(refusal))
        return redirect(view.url)


urlpatterns = [
    path("rubrics/<int:rubric_id>/publish/", publish, name="publish-rubric"),
    path("rubrics/<int:rubric_id>/regrade/", regrade, name="rubric-regrade"),
]
