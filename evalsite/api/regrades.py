"""Runs on another run's outputs: re-grades and new columns."""

from typing import Any

from django.http import Http404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evalsite.accounts.roles import Ability
from evalsite.api.authentication import actor_of
from evalsite.api.runs import BadConfigSerializer, RefusalSerializer, run_for
from evalsite.api.validation import valid
from evalsite.configs.plan import ConfigError
from evalsite.runs import control
from evalsite.runs.building import evals
from evalsite.runs.regrading import proposals, starting
from evalsite.runs.regrading.changes import as_markdown, changes_of
from evalsite.runs.regrading.drafts import RegradeDraft


class DryRunSerializer(serializers.Serializer):
    dry_run = serializers.BooleanField(default=False, help_text="Only say what it would cost.")


class NewRegradeSerializer(DryRunSerializer):
    rubric = serializers.CharField(required=False, help_text="`name`, or `name@3`.")
    alone = serializers.BooleanField(default=False, help_text="Drop all checks but the rubric.")
    config = serializers.CharField(required=False, trim_whitespace=False, help_text="Untrusted.")
    skipped = serializers.BooleanField(default=False, help_text="Ask the judges that were skipped.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if sum(bool(attrs.get(way)) for way in ("rubric", "config", "skipped")) != 1:
            raise serializers.ValidationError("Send one of `rubric`, `config` and `skipped`.")
        return attrs


class WrittenPromptSerializer(serializers.Serializer):
    name = serializers.CharField()
    text = serializers.CharField(trim_whitespace=False)


class NewColumnSerializer(DryRunSerializer, WrittenPromptSerializer):
    connection = serializers.CharField()
    column_index = serializers.IntegerField(default=0, min_value=0, help_text="To start from.")


class QuoteSerializer(serializers.Serializer):
    id = serializers.IntegerField(allow_null=True, help_text="The new run's. Null for a dry run.")
    cell_count = serializers.IntegerField()
    calls = serializers.IntegerField(help_text="Outputs to generate.")
    cost = serializers.FloatField(allow_null=True, help_text="Null if a price is unknown.")
    judged = serializers.IntegerField(help_text="Judge calls, at most.")
    judge_cost = serializers.FloatField(allow_null=True)
    warnings = serializers.ListField(child=serializers.CharField(), default=[])


class ChangedCellSerializer(serializers.Serializer):
    cell_id = serializers.IntegerField()
    source_cell_id = serializers.IntegerField()
    was = serializers.CharField()
    reason = serializers.CharField()
    old_reason = serializers.CharField()


class RegradeChangesSerializer(serializers.Serializer):
    source_run = serializers.IntegerField()
    finished = serializers.BooleanField()
    cells = serializers.IntegerField()
    newly = serializers.DictField(child=serializers.IntegerField(), help_text="By new verdict.")
    first = serializers.DictField(child=ChangedCellSerializer(many=True), help_text="100 of each.")
    spent = serializers.FloatField()
    markdown = serializers.CharField()


QUOTED = {200: QuoteSerializer, 201: QuoteSerializer, 400: BadConfigSerializer}


class Starting(APIView):
    def handle_exception(self, error: Exception) -> Response:
        if isinstance(error, ConfigError):
            return Response(
                BadConfigSerializer({"detail": str(error), "faults": error.faults}).data, 400
            )
        if isinstance(error, control.Refused):
            command = {"command": error.command} if isinstance(error, control.NeedsCommand) else {}
            return Response({"detail": str(error), **command}, 409)
        return super().handle_exception(error)


def _quote(request: Request, draft: RegradeDraft, *, dry_run: bool) -> Response:
    with draft:
        expected = starting.untrusted_forecast(draft)
        run_id = None if dry_run else starting.start(draft, actor_of(request), expected).pk
    reply = {"id": run_id, "cell_count": draft.cell_count, "warnings": map(str, draft.warnings)}
    return Response(QuoteSerializer(vars(expected) | reply).data, 200 if dry_run else 201)


class Regrades(Starting):
    @extend_schema(
        summary="Re-grade a run's outputs, as a new run",
        request=NewRegradeSerializer,
        responses=QUOTED | {409: RefusalSerializer},
    )
    def post(self, request: Request, run_id: int) -> Response:
        run = run_for(request, run_id, Ability.EDIT)
        sent = valid(NewRegradeSerializer, request.data)
        starting.check_untrusted_source(run, actor_of(request))
        draft = proposals.proposed(
            run, rubric=sent.get("rubric"), alone=sent["alone"], config=sent.get("config")
        )
        return _quote(request, draft, dry_run=sent["dry_run"])


class Columns(Starting):
    @extend_schema(
        summary="Run a prompt as a new column beside a run's own, as a new run",
        request=NewColumnSerializer,
        responses=QUOTED | {409: RefusalSerializer},
    )
    def post(self, request: Request, run_id: int) -> Response:
        run, actor = run_for(request, run_id, Ability.EDIT), actor_of(request)
        sent = valid(NewColumnSerializer, request.data)
        if sent["column_index"] >= run.column_count:
            raise serializers.ValidationError({"column_index": "The run has no such column."})
        starting.check_untrusted_source(run, actor)
        prompt = evals.WrittenPrompt(sent["name"], sent["text"])
        draft = evals.draft_with_column(run, sent["column_index"], prompt, sent["connection"])
        reply = _quote(request, draft, dry_run=sent["dry_run"])
        if not sent["dry_run"]:
            evals.keep_prompts(run.project, actor, [prompt])
        return reply


class RegradeChanges(APIView):
    @extend_schema(summary="Read what a re-grade changed", responses=RegradeChangesSerializer)
    def get(self, request: Request, run_id: int) -> Response:
        run = run_for(request, run_id)
        if (changes := changes_of(run, 100)) is None:
            raise Http404
        described = vars(changes) | {
            "source_run": changes.source.pk,
            "finished": run.state == run.State.DONE,
            "newly": {status: changes.counts[status] for status in changes.listed},
            "first": changes.listed,
            "markdown": as_markdown(changes),
        }
        return Response(RegradeChangesSerializer(described).data)


urlpatterns = [
    path("runs/<int:run_id>/regrades/", Regrades.as_view()),
    path("runs/<int:run_id>/columns/", Columns.as_view()),
    path("runs/<int:run_id>/changes/", RegradeChanges.as_view()),
]
