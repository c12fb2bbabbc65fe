"""Runs: start one, read its figures, and control it."""

from collections.abc import Callable, Iterable
from typing import Any

from django.db.models import Prefetch, QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evalsite.accounts.roles import Ability, require
from evalsite.api.authentication import actor_of, project_of
from evalsite.api.validation import valid
from evalsite.configs.plan import ConfigError
from evalsite.runs import control
from evalsite.runs.derived import derived_of
from evalsite.runs.filters import whole_number
from evalsite.runs.listing import columns_of, find_run, shown_runs
from evalsite.runs.models import Column, Run
from evalsite.runs.summaries import Figures, Summary, summaries_of, summary_of

LARGEST_ID = 2**63 - 1


class CountsSerializer(serializers.Serializer):
    def get_fields(self) -> dict[str, serializers.Field]:  # `pass` cannot name an attribute.
        return {status: serializers.IntegerField() for status in ("pass", "fail", "error")}


class MetricSerializer(serializers.Serializer):
    mean = serializers.FloatField(allow_null=True, help_text="Over the graded cells.")
    graded = serializers.IntegerField()
    errors = serializers.IntegerField()  # type: ignore[assignment]
    skipped = serializers.IntegerField()


def _counts(help_text: str) -> serializers.DictField:
    return serializers.DictField(child=serializers.IntegerField(), help_text=help_text)


class FiguresSerializer(serializers.Serializer):
    counts = CountsSerializer(help_text="With overrides.")
    machine_counts = CountsSerializer(help_text="The graders' own verdicts.")
    pass_rate = serializers.FloatField(
        allow_null=True, help_text="Errors are in the denominator. Null if nothing was checked."
    )
    error_kinds = _counts("The cells whose verdict is an error, by kind.")
    decided = _counts("Cells by what settled them: rules, judge, people or nobody.")
    decided_by = _counts("Cells by the rung or step that settled a check.")
    metrics = serializers.DictField(child=MetricSerializer(), help_text="With overruled checks.")
    machine_metrics = serializers.DictField(child=MetricSerializer())
    cost = serializers.FloatField(allow_null=True, help_text="USD; null if a price is unknown.")
    judge_cost = serializers.FloatField(allow_null=True)
    mean_latency_ms = serializers.FloatField(allow_null=True)


class ColumnSerializer(FiguresSerializer):
    index = serializers.IntegerField()
    prompt = serializers.CharField(help_text="The prompt's name.")
    provider = serializers.CharField()
    derived_metrics = serializers.DictField(child=serializers.FloatField(allow_null=True))


class RunSerializer(FiguresSerializer):
    id = serializers.IntegerField()
    number = serializers.IntegerField(help_text="Within its suite.")
    suite = serializers.IntegerField(source="suite_id")
    suite_name = serializers.CharField()
    version = serializers.IntegerField(source="version_number")
    state = serializers.ChoiceField([state for state in Run.State.values if state != "storing"])
    interrupted = serializers.BooleanField(help_text="Under way, but nobody is working on it.")
    message = serializers.CharField(help_text="Why it stopped.")
    warnings = serializers.ListField(child=serializers.CharField())
    test_count = serializers.IntegerField()
    row_count = serializers.IntegerField(help_text="Tests times repeats.")
    cell_count = serializers.IntegerField(help_text="As planned.")
    created_at = serializers.DateTimeField()
    started_at = serializers.DateTimeField(allow_null=True)
    finished_at = serializers.DateTimeField(allow_null=True)
    columns = ColumnSerializer(many=True)


class NewRunSerializer(serializers.Serializer):
    config = serializers.CharField(trim_whitespace=False, help_text="YAML or JSON. Untrusted.")


class FaultSerializer(serializers.Serializer):
    line = serializers.IntegerField(source="place.line", help_text="0 if it has none.")
    message = serializers.CharField()


class BadConfigSerializer(serializers.Serializer):
    detail = serializers.CharField()
    faults = FaultSerializer(many=True)


class RefusalSerializer(serializers.Serializer):
    detail = serializers.CharField()
    command = serializers.CharField(required=False, help_text="What can do it instead.")


def run_for(request: Request, run_id: int, ability: Ability = Ability.VIEW) -> Run:
    run = find_run(run_id)
    require(actor_of(request), run.project_id, ability)
    return run


def _figures(figures: Figures) -> dict[str, Any]:
    plain = ("counts", "machine_counts", "pass_rate", "metrics", "cost", "judge_cost")
    return {name: getattr(figures, name) for name in plain} | {
        "machine_metrics": figures.machine_metrics,
        "error_kinds": figures.counted("error"),
        "decided": figures.counted("decided"),
        "decided_by": figures.counted("decided_by"),
        "mean_latency_ms": figures.mean("latency_ms"),
    }


def _described(run: Run, summary: Summary, columns: Iterable[Column]) -> dict[str, Any]:
    return {
        **vars(run),
        **_figures(summary.overall),
        "suite_name": run.suite.name,
        "version_number": run.version.number,
        "interrupted": run.interrupted,
        "columns": [
            {
                "index": column.index,
                "prompt": column.prompt_name,
                "provider": column.provider_name,
                "derived_metrics": derived_of(run, column, summary.columns[column.index]),
                **_figures(summary.columns[column.index]),
            }
            for column in columns
        ],
    }


def _reply(run_id: int, status: int = 200) -> Response:
    run = find_run(run_id)
    return Response(RunSerializer(_described(run, summary_of(run), columns_of(run))).data, status)


def _refusal(refusal: control.Refused) -> Response:
    command = {"command": refusal.command} if isinstance(refusal, control.NeedsCommand) else {}
    return Response({"detail": str(refusal), **command}, 409)


class Runs(GenericAPIView):
    serializer_class = RunSerializer

    @extend_schema(
        operation_id="runs_list",
        summary="List the project's runs, newest first",
        parameters=[OpenApiParameter("suite", int, description="Only this suite's.")],
        responses=RunSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        project = project_of(request)
        require(actor_of(request), project.pk, Ability.VIEW)
        runs: QuerySet[Run] = shown_runs().filter(project=project)
        if suite := request.query_params.get("suite"):
            runs = runs.filter(suite_id=whole_number("suite", suite, LARGEST_ID))
        columns = Prefetch("columns", Column.objects.defer("prompt"))
        runs = runs.select_related("suite", "version").defer("version__source")
        page = self.paginate_queryset(runs.prefetch_related(columns)) or []
        summaries = summaries_of(page)
        described = [_described(run, summaries[run.pk], run.columns.all()) for run in page]
        return self.get_paginated_response(RunSerializer(described, many=True).data)

    @extend_schema(
        summary="Start a run from a config's text",
        request=NewRunSerializer,
        responses={201: RunSerializer, 400: BadConfigSerializer},
    )
    def post(self, request: Request) -> Response:
        actor, project = actor_of(request), project_of(request)
        require(actor, project.pk, Ability.EDIT)
        sent = valid(NewRunSerializer, request.data)
        try:
            run = control.start_run(project=project, actor=actor, text=sent["config"])
        except ConfigError as error:
            refusal = BadConfigSerializer({"detail": str(error), "faults": error.faults})
            return Response(refusal.data, 400)
        return _reply(run.pk, 201)


class OneRun(APIView):
    @extend_schema(summary="Read a run and its figures", responses=RunSerializer)
    def get(self, request: Request, run_id: int) -> Response:
        return _reply(run_for(request, run_id).pk)

    @extend_schema(summary="Delete a run", responses={204: None, 409: RefusalSerializer})
    def delete(self, request: Request, run_id: int) -> Response:
        try:
            control.delete_run(run=run_for(request, run_id), actor=actor_of(request))
        except control.Refused as refusal:
            return _refusal(refusal)
        return Response(status=204)


def _action(service: Callable[..., None], summary: str) -> Callable[..., Any]:
    replies = {202: RunSerializer, 409: RefusalSerializer}

    @extend_schema_view(post=extend_schema(summary=summary, request=None, responses=replies))
    class Action(APIView):
        def post(self, request: Request, run_id: int) -> Response:
            try:
                service(run=run_for(request, run_id), actor=actor_of(request))
            except control.Refused as refusal:
                return _refusal(refusal)
            return _reply(run_id, 202)

    return Action.as_view()


urlpatterns = [
    path("runs/", Runs.as_view()),
    path("runs/<int:run_id>/", OneRun.as_view()),
    path("runs/<int:run_id>/cancel/", _action(control.cancel_run, "Cancel a run")),
    path("runs/<int:run_id>/retry/", _action(control.retry_errors, "Retry a run's errors")),
    path("runs/<int:run_id>/resume/", _action(control.resume_run, "Resume an unfinished run")),
]
