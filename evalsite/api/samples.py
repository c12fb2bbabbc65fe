"""Samples: draw them, label their items blind, and read what the labels show."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evalsite.accounts.roles import Ability, require
from evalsite.api.authentication import actor_of, project_of
from evalsite.api.review_shapes import (
    DrawSerializer,
    ForecastSerializer,
    FunnelSerializer,
    GivenLabelSerializer,
    NewLabelSerializer,
    PlanSerializer,
    PracticeAnswerSerializer,
    QuestionSerializer,
    SampleDetailSerializer,
    SampleSerializer,
    WaitingSampleSerializer,
)
from evalsite.api.runs import RefusalSerializer, run_for
from evalsite.api.validation import valid
from evalsite.review import exercises, inbox, labelling, sampling
from evalsite.review.findings import GRADERS, Confusion, Findings
from evalsite.review.forecasts import forecast
from evalsite.review.funnel import funnel_of
from evalsite.review.models import Sample
from evalsite.review.plans import plan_from


class ClosingSerializer(serializers.Serializer):
    closed = serializers.BooleanField()


class UndoLabelSerializer(serializers.Serializer):
    item = serializers.CharField(default="", help_text="The one that you labelled last by default.")


def _sample(request: Request, sample_id: int, ability: Ability) -> Sample:
    sample = sampling.find_sample(sample_id)
    require(actor_of(request), sample.run.project_id, ability)
    return sample


def _agreement(confusion: Confusion | None) -> dict[str, Any] | None:
    return confusion and {**confusion.measures._asdict(), "labels": confusion.labels}  # type: ignore[return-value]


def _described(sample: Sample) -> dict[str, Any]:
    found = Findings(sample)
    details: dict[str, Any] = {
        **SampleSerializer(sample).data,
        "run_id": sample.run_id,
        "created_at": sample.created_at,
        "finished_rounds": found.evidence.finished_rounds,
        "labels": found.labels,
        "left": found.left,
        "alpha": found.alpha[0],
        "columns": [],
        "criteria": [],
    }
    if sample.kind == Sample.Kind.PAIRS:
        details["preference"] = exercises.preference(sample)
    elif sample.kind == Sample.Kind.ESTIMATE:
        for index, each in enumerate(found.estimates):
            figures = ("estimate", "low", "high", "labels", "undecided")
            column = {name: getattr(each, name, None) for name in figures}
            for name, kinds in GRADERS.items():
                column[name] = _agreement(found.confusion(kinds, index))
            details["columns"].append(column)
        details |= {name: _agreement(found.confusion(kinds)) for name, kinds in GRADERS.items()}
        details["criteria"] = [
            {"title": title, **(_agreement(each) or {})} for title, each in found.criteria()
        ]
        details["advice"] = found.advice
    return SampleDetailSerializer(details).data


class RunSamples(GenericAPIView):
    serializer_class = SampleSerializer

    @extend_schema(summary="List a run's samples", responses=SampleSerializer(many=True))
    def get(self, request: Request, run_id: int) -> Response:
        page = self.paginate_queryset(run_for(request, run_id).samples.all())
        return self.get_paginated_response(SampleSerializer(page, many=True).data)

    @extend_schema(
        summary="Draw a sample, a practice round or a blind A/B",
        request=DrawSerializer,
        responses={201: SampleSerializer},
    )
    def post(self, request: Request, run_id: int) -> Response:
        run, sent = run_for(request, run_id, Ability.EDIT), valid(DrawSerializer, request.data)
        sample = exercises.draw_any(
            sent["kind"], run, actor_of(request), plan_from(sent), sent["columns"]
        )
        return Response(SampleSerializer(sample).data, 201)


class RunForecast(APIView):
    @extend_schema(
        summary="Tell a sample's expected interval and reviewing time, without drawing it",
        parameters=[PlanSerializer],
        responses=ForecastSerializer,
    )
    def get(self, request: Request, run_id: int) -> Response:
        run, sent = run_for(request, run_id), valid(PlanSerializer, request.query_params)
        return Response(ForecastSerializer(forecast(run, plan_from(sent))).data)


class RunFunnel(APIView):
    @extend_schema(summary="Read what each layer handled and cost", responses=FunnelSerializer)
    def get(self, request: Request, run_id: int) -> Response:
        return Response(FunnelSerializer(funnel_of(run_for(request, run_id))).data)


class Waiting(GenericAPIView):
    serializer_class = WaitingSampleSerializer

    @extend_schema(
        summary="List the samples that want your labels",
        responses=WaitingSampleSerializer(many=True),
    )
    def get(self, request: Request) -> Response:
        actor, project = actor_of(request), project_of(request)
        require(actor, project.pk, Ability.LABEL)
        page = self.paginate_queryset(inbox.samples_to_label(actor, project.pk))
        return self.get_paginated_response(WaitingSampleSerializer(page, many=True).data)


class OneSample(APIView):
    @extend_schema(summary="Read what a sample's labels show", responses=SampleDetailSerializer)
    def get(self, request: Request, sample_id: int) -> Response:
        return Response(_described(_sample(request, sample_id, Ability.VIEW)))

    @extend_schema(
        summary="Close a sample, or open it again",
        request=ClosingSerializer,
        responses=SampleSerializer,
    )
    def patch(self, request: Request, sample_id: int) -> Response:
        sample = _sample(request, sample_id, Ability.EDIT)
        sent = valid(ClosingSerializer, request.data)
        sample = sampling.set_closed(sample=sample, actor=actor_of(request), **sent)
        return Response(SampleSerializer(sample).data)


class Rounds(APIView):
    @extend_schema(
        summary="Top a sample up by `size` or `rate` more in each column",
        request=PlanSerializer,
        responses={201: SampleSerializer},
    )
    def post(self, request: Request, sample_id: int) -> Response:
        sample = _sample(request, sample_id, Ability.EDIT)
        plan = plan_from(valid(PlanSerializer, request.data))
        sample = sampling.top_up(sample=sample, actor=actor_of(request), plan=plan)
        return Response(SampleSerializer(sample).data, 201)


class Next(APIView):
    @extend_schema(
        summary="Lease the next item. It is the same one until you label it",
        request=None,
        responses={200: QuestionSerializer, 204: None},
    )
    def post(self, request: Request, sample_id: int) -> Response:
        sample = _sample(request, sample_id, Ability.LABEL)
        found = labelling.next_questions(sample=sample, actor=actor_of(request))
        return Response(QuestionSerializer(found[0]).data) if found else Response(status=204)


class Labels(APIView):
    @extend_schema(
        summary="Label an item. Sending it twice makes one label",
        request=NewLabelSerializer,
        responses={201: GivenLabelSerializer, 200: GivenLabelSerializer, 409: RefusalSerializer},
    )
    def post(self, request: Request, sample_id: int) -> Response:
        sample, actor = _sample(request, sample_id, Ability.LABEL), actor_of(request)
        sent = valid(NewLabelSerializer, request.data)
        try:
            _, is_new = labelling.label(sample=sample, actor=actor, **sent)
        except labelling.AlreadyLabelled as refusal:
            return Response({"detail": str(refusal)}, 409)
        given = {**sent, "left": labelling.progress(sample, actor).left}
        return Response(GivenLabelSerializer(given).data, 201 if is_new else 200)


class Undo(APIView):
    @extend_schema(
        summary="Withdraw a label of yours, and get its item back",
        request=UndoLabelSerializer,
        responses=QuestionSerializer,
    )
    def post(self, request: Request, sample_id: int) -> Response:
        sample = _sample(request, sample_id, Ability.LABEL)
        sent = valid(UndoLabelSerializer, request.data)
        _, question = labelling.undo(sample=sample, actor=actor_of(request), **sent)
        return Response(QuestionSerializer(question).data)


class Comparison(APIView):
    @extend_schema(
        summary="Compare everyone's answers in a practice round that you have finished",
        responses=PracticeAnswerSerializer(many=True),
    )
    def get(self, request: Request, sample_id: int) -> Response:
        sample = _sample(request, sample_id, Ability.LABEL)
        answers = exercises.practice_answers(sample, actor_of(request))
        shown = [{"question": question, "labels": labels} for question, labels in answers]
        return Response(PracticeAnswerSerializer(shown, many=True).data)


urlpatterns = [
    path("runs/<int:run_id>/samples/", RunSamples.as_view()),
    path("runs/<int:run_id>/samples/forecast/", RunForecast.as_view()),
    path("runs/<int:run_id>/funnel/", RunFunnel.as_view()),
    path("review/", Waiting.as_view()),
    path("samples/<int:sample_id>/", OneSample.as_view()),
    path("samples/<int:sample_id>/rounds/", Rounds.as_view()),
    path("samples/<int:sample_id>/next/", Next.as_view()),
    path("samples/<int:sample_id>/labels/", Labels.as_view()),
    path("samples/<int:sample_id>/undo/", Undo.as_view()),
    path("samples/<int:sample_id>/comparison/", Comparison.as_view()),
]
