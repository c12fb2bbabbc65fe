"""Cells, their results, and people's verdicts on them."""

from typing import Any

import msgspec
from django.db.models.functions import Length
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evalsite.accounts.roles import Ability
from evalsite.api.authentication import actor_of
from evalsite.api.pagination import Keyset
from evalsite.api.runs import RefusalSerializer, run_for
from evalsite.api.validation import valid
from evalsite.runs import adjudications
from evalsite.runs.definitions import test_used_by
from evalsite.runs.explain import Node, explain
from evalsite.runs.filters import CHOICES, Filter, whole_number
from evalsite.runs.models import IDS_A_RUN, Adjudication, Cell
from evalsite.runs.rollups import queues_of
from evalsite.runs.summaries import STATUSES, summary_of
from evalsite.runs.walks import Walk

CHARACTERS_A_PAGE = 20_000_000  # A page of huge outputs ends early.

FILTERS = [
    OpenApiParameter(name, kind, description=text, enum=CHOICES.get(name), many=many or None)
    for name, kind, many, text in [
        ("status", str, False, "The verdict, with overrides."),
        ("q", str, False, "Text in the test's variables or description, the output or a reason."),
        ("error", str, False, "Some result is an error. `nondeciding`: but the verdict is not."),
        ("metric", str, False, "An assertion with this metric failed or broke."),
        ("check", str, False, "This assertion, named as in the matrix's menu, failed or broke."),
        ("meta", str, True, "The test's metadata has `KEY=VALUE`. Several must all hold."),
        ("overridden", bool, False, "A person's verdict stands."),
        ("differs", bool, False, "Its row has both a pass and a fail."),
        ("decided", str, False, "What settled the verdict."),
        ("waiting", str, False, "It is disputed, needs a look, or has a decision to recheck."),
        ("decided_by", str, False, "The rung or step that settled a check."),
        ("change", str, False, "It passes where the baseline fails, or the reverse."),
        ("column", int, False, "Only this column."),
        ("baseline", int, False, "The column that `change` compares with. The first by default."),
        ("hide", int, True, "Leave out this column."),
        ("cursor", int, False, "As given in `next`."),
        ("limit", int, False, "Cells to a page: 100 by default, 1,000 at most."),
    ]
]


class CellSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    test_index = serializers.IntegerField(source="row_index", help_text="Each repeat has its own.")
    column_index = serializers.IntegerField()
    output = serializers.CharField(allow_null=True, help_text="As text, after transforms.")
    status = serializers.ChoiceField(STATUSES)
    machine_status = serializers.CharField(help_text="The graders' own: pass, fail or error.")
    error_kind = serializers.CharField(help_text="Empty unless the graders' verdict is an error.")
    score = serializers.FloatField(allow_null=True)
    reason = serializers.CharField()
    overridden = serializers.BooleanField(source="adjudication_id")
    revision = serializers.IntegerField()

    def to_representation(self, instance: Cell) -> dict[str, Any]:
        overridden = instance.adjudication_id is not None
        return super().to_representation(instance) | {"overridden": overridden}


class CellPageSerializer(serializers.Serializer):
    next = serializers.URLField(allow_null=True)
    results = CellSerializer(many=True)


class ResultSerializer(serializers.Serializer):
    position = serializers.IntegerField()
    parent_position = serializers.IntegerField(allow_null=True, help_text="Of its group.")
    type = serializers.CharField()
    title = serializers.CharField()
    metric = serializers.CharField()
    weight = serializers.FloatField()
    status = serializers.CharField(help_text="pass, fail, error or skipped, even at weight 0.")
    score = serializers.FloatField(allow_null=True)
    reason = serializers.CharField()
    error_kind = serializers.CharField(allow_null=True)
    decided_by = serializers.CharField()
    details = serializers.JSONField(allow_null=True, help_text="Such as a panel's votes.")
    calls = serializers.JSONField(help_text="Each judge's prompt, reply, model, tokens and cost.")


class CellDetailSerializer(CellSerializer):
    run = serializers.IntegerField(source="run_id")
    repeat = serializers.IntegerField(source="row.repeat")
    description = serializers.CharField(source="test.description")
    vars = serializers.JSONField(source="test.vars")
    metadata = serializers.JSONField(source="test.metadata")
    prompt = serializers.CharField(allow_null=True)
    layer = serializers.IntegerField(help_text="Which gave the graders' verdict: 1 rules, 2 judge.")
    waiting = serializers.ListField(child=serializers.CharField(), help_text="Its queues.")
    response = serializers.JSONField(source="whole_response", help_text="As the provider gave it.")
    results = ResultSerializer(many=True)


class NewAdjudicationSerializer(serializers.Serializer):
    verdict = serializers.ChoiceField(Adjudication.Verdict.values)
    note = serializers.CharField(
        max_length=adjudications.MAX_NOTE_LENGTH, allow_blank=True, default=""
    )
    revision = serializers.IntegerField(help_text="The cell's, when you read it.")
    cause = serializers.ChoiceField(Adjudication.Cause.values, allow_blank=True, default="")
    position = serializers.IntegerField(
        required=False, help_text="Rule on this one assertion, and let the cell's verdict follow."
    )


class AdjudicationSerializer(serializers.Serializer):
    id = serializers.IntegerField()
    verdict = serializers.ChoiceField(Adjudication.Verdict.values)
    note = serializers.CharField()
    cause = serializers.CharField()
    criterion = serializers.CharField(help_text="The assertion that was overruled, if only one.")
    run_number = serializers.IntegerField(help_text="An earlier run's, if it is inherited.")
    actor = serializers.CharField()
    created_at = serializers.DateTimeField()


class StandingSerializer(serializers.Serializer):
    status = serializers.ChoiceField(STATUSES, help_text="The cell's, now.")
    revision = serializers.IntegerField()


class AdjudicatedSerializer(AdjudicationSerializer, StandingSerializer):
    pass


class StaleSerializer(RefusalSerializer, StandingSerializer):
    command = None  # type: ignore[assignment]


class Cells(APIView):
    @extend_schema(
        summary="List a run's cells, in test and then column order",
        parameters=FILTERS,
        responses=CellPageSerializer,
    )
    def get(self, request: Request, run_id: int) -> Response:
        run, query = run_for(request, run_id), request.query_params.copy()
        start = run.first_id + whole_number("cursor", query.get("cursor") or "0", IDS_A_RUN)
        limit = Keyset().get_page_size(request) or Keyset.page_size
        walk = Walk(run, Filter.parse(query, run), summary_of(run, ["rows", "planned"]))
        ids = walk.cell_ids(start, limit + 1)
        cells = Cell.objects.order_by("id").defer("facts", "response", "changes", "prompt")
        size = characters = 0
        for length in cells.filter(id__in=ids[:limit]).values_list(Length("output"), flat=True):
            size += characters < CHARACTERS_A_PAGE
            characters += length or 0
        following = None
        if ids[size:]:
            query["cursor"] = str(ids[size] - run.first_id)
            following = request.build_absolute_uri(f"?{query.urlencode()}")
        page = {"next": following, "results": cells.filter(id__in=ids[:size])}
        return Response(CellPageSerializer(page).data)


def _results(nodes: list[Node], parent: int | None = None) -> list[dict[str, Any]]:
    results = []
    for node in nodes:
        outcome = msgspec.to_builtins(node.outcome)
        results.append({**vars(node), **outcome, "parent_position": parent})
        results += _results(node.members, node.position)
    return results


class OneCell(APIView):
    @extend_schema(
        summary="Read a cell, with each assertion's result", responses=CellDetailSerializer
    )
    def get(self, request: Request, cell_id: int) -> Response:
        run_for(request, cell_id // IDS_A_RUN)
        cell: Any = get_object_or_404(Cell.objects.select_related("row"), pk=cell_id)
        cell.test, cell.waiting = test_used_by(cell), queues_of(cell)
        cell.results = _results(explain(cell, cell.test).nodes)
        return Response(CellDetailSerializer(cell).data)


def _standing(cell_id: int) -> dict[str, Any]:
    cell = get_object_or_404(Cell.objects.only("status", "revision"), pk=cell_id)
    return {"status": cell.status, "revision": cell.revision}


class Adjudications(GenericAPIView):
    serializer_class = AdjudicationSerializer

    @extend_schema(
        summary="List a cell's overrides and undos, newest first",
        responses=AdjudicationSerializer(many=True),
    )
    def get(self, request: Request, cell_id: int) -> Response:
        run_for(request, cell_id // IDS_A_RUN)
        _standing(cell_id)
        page = self.paginate_queryset(adjudications.history_of(cell_id))
        return self.get_paginated_response(AdjudicationSerializer(page, many=True).data)

    @extend_schema(
        summary="Override a cell's verdict, or undo the override",
        request=NewAdjudicationSerializer,
        responses={201: AdjudicatedSerializer, 409: StaleSerializer},
    )
    def post(self, request: Request, cell_id: int) -> Response:
        run_for(request, cell_id // IDS_A_RUN, Ability.EDIT)
        _standing(cell_id)
        sent = valid(NewAdjudicationSerializer, request.data)
        try:
            decision = adjudications.adjudicate(cell_id=cell_id, actor=actor_of(request), **sent)
        except (adjudications.StaleVerdict, adjudications.NothingToUndo) as refusal:
            return Response({"detail": str(refusal), **_standing(cell_id)}, 409)
        return Response({**AdjudicationSerializer(decision).data, **_standing(cell_id)}, 201)


urlpatterns = [
    path("runs/<int:run_id>/cells/", Cells.as_view()),
    path("cells/<int:cell_id>/", OneCell.as_view()),
    path("cells/<int:cell_id>/adjudications/", Adjudications.as_view()),
]
