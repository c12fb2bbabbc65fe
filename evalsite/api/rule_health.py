"""How a suite's checks have been doing."""

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evalsite.accounts.roles import Ability, require
from evalsite.api.authentication import actor_of
from evalsite.calibration.health import health_of
from evalsite.suites.models import Suite


class CriterionHealthSerializer(serializers.Serializer):
    title = serializers.CharField()
    checked = serializers.IntegerField()
    skipped = serializers.IntegerField()
    fails = serializers.IntegerField()
    errored = serializers.IntegerField()
    alone = serializers.IntegerField(help_text="Cells that failed for this and nothing else.")
    overruled = serializers.IntegerField()
    milliseconds = serializers.FloatField(allow_null=True, help_text="For an output.")
    cell_ids = serializers.DictField(
        source="first_cells",
        child=serializers.ListField(child=serializers.IntegerField()),
        help_text="The first 100 behind `fails`, `errored`, `alone` and `overruled`.",
    )
    cost_per_thousand = serializers.FloatField(allow_null=True)


class HealthFindingSerializer(serializers.Serializer):
    kind = serializers.CharField()
    criteria = serializers.ListField(child=serializers.CharField())
    message = serializers.CharField()


class SettledSerializer(serializers.Serializer):
    run = serializers.IntegerField(source="run.pk")
    counts = serializers.DictField(child=serializers.IntegerField())


class RuleHealthSerializer(serializers.Serializer):
    cells = serializers.IntegerField(help_text="How many the figures are from.")
    is_sample = serializers.BooleanField()
    criteria = CriterionHealthSerializer(many=True, source="tallies")
    findings = HealthFindingSerializer(many=True)
    settled = SettledSerializer(many=True, source="shares")


class RuleHealth(APIView):
    @extend_schema(summary="Read the health of a suite's checks", responses=RuleHealthSerializer)
    def get(self, request: Request, suite_id: int) -> Response:
        suite = get_object_or_404(Suite, pk=suite_id)
        require(actor_of(request), suite.project_id, Ability.VIEW)
        return Response(RuleHealthSerializer(health_of(suite)).data)


urlpatterns = [
    path("suites/<int:suite_id>/health/", RuleHealth.as_view()),
]
