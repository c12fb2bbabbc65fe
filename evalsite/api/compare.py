"""Comparisons, breakdowns and trends, and what a team says about its runs."""

from django.core.exceptions import ValidationError
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.views import APIView

from evalsite.accounts.roles import Ability, require
from evalsite.api.authentication import actor_of
from evalsite.api.runs import LARGEST_ID, run_for
from evalsite.api.structs import page_schema, reply_with, schema_of
from evalsite.api.validation import valid
from evalsite.reports import baselines
from evalsite.reports.breakdowns import Breakdown, Slices, breakdown_of, slices_of
from evalsite.reports.changed_tests import ChangedTest, changed_tests
from evalsite.reports.comparisons import KINDS, Compared, compare_runs
from evalsite.reports.shapes import RunComparison, RunFacts
from evalsite.reports.sheets import run_facts
from evalsite.reports.trends import TrendPoint, trend_of
from evalsite.runs.filters import whole_number
from evalsite.runs.listing import recent_runs
from evalsite.runs.models import Run
from evalsite.runs.summaries import summaries_of
from evalsite.suites.models import Suite

_TESTS_A_PAGE = 100
_CHOICE = [
    OpenApiParameter(
        "baseline",
        str,
        description="A run's id, or `pinned`. By default the pinned run, else the last.",
    ),
    OpenApiParameter("baseline_column", str, description="A name, or an index from 0."),
    OpenApiParameter("candidate_column", str),
    OpenApiParameter("lower_is_better", str, many=True, description="Beside the suite's own."),
]


def suite_for(request: Request, suite_id: int, ability: Ability = Ability.VIEW) -> Suite:
    suite = get_object_or_404(Suite, pk=suite_id)
    require(actor_of(request), suite.project_id, ability)
    return suite


def _compared(request: Request, run_id: int) -> tuple[Run, Run, Compared]:
    run, query = run_for(request, run_id), request.query_params
    if (named := query.get("baseline")) == "pinned":
        baseline = baselines.required_pin(run)
    elif named:
        baseline = run_for(request, whole_number("baseline", named, LARGEST_ID))
    elif usual := baselines.usual_baseline(run):
        baseline = usual
    else:
        raise ValidationError({"baseline": _("This is the suite's first run. Name another.")})
    old, new = (query.get(name) or None for name in ("baseline_column", "candidate_column"))
    lower = query.getlist("lower_is_better")
    compared = compare_runs(
        baseline, run, baseline_column=old, candidate_column=new, lower_is_better=lower
    )
    return baseline, run, compared


class Comparison(APIView):
    @extend_schema(
        summary="Compare a run with a baseline",
        parameters=_CHOICE,
        responses={200: schema_of(RunComparison)},
    )
    def get(self, request: Request, run_id: int) -> Response:
        return reply_with(_compared(request, run_id)[2].comparison)


class ChangedTests(APIView):
    @extend_schema(
        summary="List the tests behind one of a comparison's counts",
        parameters=[
            *_CHOICE,
            OpenApiParameter("kind", str, enum=KINDS, default=KINDS[0]),
            OpenApiParameter("pair", int, default=0, description="An index into `columns`."),
            OpenApiParameter("from", int, default=0),
        ],
        responses={200: page_schema(ChangedTest)},
    )
    def get(self, request: Request, run_id: int) -> Response:
        (baseline, run, compared), query = _compared(request, run_id), request.query_params
        if (kind := query.get("kind", KINDS[0])) not in KINDS:
            raise ValidationError({"kind": _("Must be one of: %s.") % ", ".join(KINDS)})
        pair = whole_number("pair", query.get("pair", "0"), len(compared.rows) - 1)
        start = whole_number("from", query.get("from", "0"), LARGEST_ID)
        end = start + _TESTS_A_PAGE
        more = end < compared.comparison.columns[pair].counts[kind]
        following = replace_query_param(request.build_absolute_uri(), "from", end) if more else None
        tests = changed_tests(baseline, run, compared, pair, kind, slice(start, end))
        return reply_with({"next": following, "results": tests})


class RunBreakdown(APIView):
    @extend_schema(
        summary="Read each column's pass rate and metrics, with intervals and spreads",
        responses={200: schema_of(Breakdown)},
    )
    def get(self, request: Request, run_id: int) -> Response:
        return reply_with(breakdown_of(run_for(request, run_id)))


class RunSlices(APIView):
    @extend_schema(
        summary="Slice a run's results by a metadata key or a variable",
        parameters=[OpenApiParameter("by", str, required=True, description="`metadata.tier`")],
        responses={200: schema_of(Slices)},
    )
    def get(self, request: Request, run_id: int) -> Response:
        run = run_for(request, run_id)
        return reply_with(
            slices_of(run, request.query_params.get("by", ""), breakdown_of(run).keys)
        )


class TagsSerializer(serializers.Serializer):
    tags = serializers.DictField(child=serializers.CharField(allow_blank=True))


class Tags(APIView):
    @extend_schema(
        summary="Read a run's commit, branch and tags", responses={200: schema_of(RunFacts)}
    )
    def get(self, request: Request, run_id: int) -> Response:
        return reply_with(run_facts(run_for(request, run_id)))

    @extend_schema(
        summary="Replace a run's tags", request=TagsSerializer, responses={200: schema_of(RunFacts)}
    )
    def put(self, request: Request, run_id: int) -> Response:
        run = run_for(request, run_id, Ability.EDIT)
        baselines.set_tags(run=run, actor=actor_of(request), **valid(TagsSerializer, request.data))
        return reply_with(run_facts(run))


class BaselineSerializer(serializers.Serializer):
    run = serializers.IntegerField(allow_null=True)


class PinRun(APIView):
    @extend_schema(
        summary="Pin a run as its suite's baseline", request=None, responses=BaselineSerializer
    )
    def post(self, request: Request, run_id: int) -> Response:
        baselines.pin_baseline(run=run_for(request, run_id), actor=actor_of(request))
        return Response({"run": run_id})


class Baseline(APIView):
    @extend_schema(summary="Read which run is a suite's baseline", responses=BaselineSerializer)
    def get(self, request: Request, suite_id: int) -> Response:
        return Response({"run": baselines.pinned_id(suite_for(request, suite_id).pk)})

    @extend_schema(summary="Unpin a suite's baseline", responses={204: None})
    def delete(self, request: Request, suite_id: int) -> Response:
        baselines.unpin_baseline(suite=suite_for(request, suite_id), actor=actor_of(request))
        return Response(status=204)


class LowerIsBetterSerializer(serializers.Serializer):
    metrics = serializers.ListField(child=serializers.CharField())


@extend_schema(request=LowerIsBetterSerializer, responses=LowerIsBetterSerializer)
class LowerIsBetter(APIView):
    @extend_schema(summary="List the metrics for which lower is better")
    def get(self, request: Request, suite_id: int) -> Response:
        return Response({"metrics": baselines.metrics_to_lower(suite_for(request, suite_id).pk)})

    @extend_schema(summary="Set the metrics for which lower is better")
    def put(self, request: Request, suite_id: int) -> Response:
        suite = suite_for(request, suite_id, Ability.EDIT)
        metrics = valid(LowerIsBetterSerializer, request.data)["metrics"]
        baselines.set_lower_is_better(suite=suite, actor=actor_of(request), metrics=metrics)
        return self.get(request, suite_id)


class Trend(APIView):
    @extend_schema(
        summary="Read a suite's recent pass rates, oldest first",
        responses={200: page_schema(TrendPoint)},
    )
    def get(self, request: Request, suite_id: int) -> Response:
        runs = recent_runs([suite_for(request, suite_id).pk])[suite_id]
        trend = trend_of(runs, summaries_of(runs, ["status", "decided"]))
        return reply_with({"next": None, "results": trend})


urlpatterns = [
    path("runs/<int:run_id>/comparison/", Comparison.as_view()),
    path("runs/<int:run_id>/comparison/tests/", ChangedTests.as_view()),
    path("runs/<int:run_id>/breakdown/", RunBreakdown.as_view()),
    path("runs/<int:run_id>/slices/", RunSlices.as_view()),
    path("runs/<int:run_id>/tags/", Tags.as_view()),
    path("runs/<int:run_id>/pin/", PinRun.as_view()),
    path("suites/<int:suite_id>/baseline/", Baseline.as_view()),
    path("suites/<int:suite_id>/lower-is-better/", LowerIsBetter.as_view()),
    path("suites/<int:suite_id>/trend/", Trend.as_view()),
]
