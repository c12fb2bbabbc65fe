"""Saved prompts, and evals that are built from them and a dataset."""

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.generics import ListAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evalsite.accounts.roles import Ability
from evalsite.api.authentication import actor_of, project_of
from evalsite.api.datasets import project_id_for
from evalsite.api.regrades import (
    QUOTED,
    DryRunSerializer,
    QuoteSerializer,
    Starting,
    WrittenPromptSerializer,
)
from evalsite.api.rubrics import ReferenceSerializer
from evalsite.api.validation import valid
from evalsite.configs.library import NotStored
from evalsite.datasets import lookup
from evalsite.datasets.models import PromptVersion
from evalsite.datasets.prompts import prompt_named, save_prompt
from evalsite.runs.building import evals
from evalsite.suites import rubrics


class SavedPromptSerializer(serializers.Serializer):
    name = serializers.CharField(source="prompt.name")
    version = serializers.IntegerField(source="number")
    text = serializers.CharField()
    author = serializers.CharField()
    created_at = serializers.DateTimeField()


class NewEvalSerializer(DryRunSerializer):
    name = serializers.CharField(help_text="The suite's.")
    dataset = serializers.CharField(help_text="`name`, or `name@4`.")
    prompts = WrittenPromptSerializer(many=True)
    connections = serializers.ListField(child=serializers.CharField(), min_length=1)
    rubric = serializers.CharField(default="", help_text="Without one, the reference is matched.")


class Prompts(ListAPIView):
    """Every version of every saved prompt, newest first."""

    serializer_class = SavedPromptSerializer

    def get_queryset(self) -> QuerySet[PromptVersion]:
        project_id = project_id_for(self.request, Ability.VIEW)
        return PromptVersion.objects.filter(prompt__project_id=project_id).select_related(
            "prompt", "author"
        )

    @extend_schema(
        summary="Save a prompt",
        request=WrittenPromptSerializer,
        responses={201: SavedPromptSerializer},
    )
    def post(self, request: Request) -> Response:
        project_id = project_id_for(request, Ability.EDIT)
        sent = valid(WrittenPromptSerializer, request.data)
        version = save_prompt(project_id=project_id, actor=actor_of(request), **sent)
        return Response(SavedPromptSerializer(version).data, 201)


class NamedPrompt(APIView):
    @extend_schema(
        summary="Find a saved prompt by name",
        parameters=[ReferenceSerializer],
        responses=SavedPromptSerializer,
    )
    def get(self, request: Request) -> Response:
        project_id = project_id_for(request, Ability.VIEW)
        reference = valid(ReferenceSerializer, request.query_params)["reference"]
        try:
            return Response(SavedPromptSerializer(prompt_named(project_id, reference)).data)
        except NotStored as error:
            raise NotFound(str(error)) from None


class Evals(Starting):
    @extend_schema(summary="Run prompts on a dataset", request=NewEvalSerializer, responses=QUOTED)
    def post(self, request: Request) -> Response:
        project_id, project = project_id_for(request, Ability.EDIT), project_of(request)
        sent, actor = valid(NewEvalSerializer, request.data), actor_of(request)
        try:
            dataset = lookup.version_named(project_id, sent["dataset"])
            rubric = rubrics.version_named(project_id, sent["rubric"]) if sent["rubric"] else None
        except NotStored as error:
            raise serializers.ValidationError(str(error)) from None
        prompts = [evals.WrittenPrompt(**each) for each in sent["prompts"]]
        choices = evals.Choices(sent["name"], dataset, prompts, sent["connections"], rubric)
        cells, expected = evals.cost_of(project=project, actor=actor, choices=choices)
        run = (
            None
            if sent["dry_run"]
            else evals.start_eval(project=project, actor=actor, choices=choices)
        )
        reply = vars(expected) | {"id": run and run.pk, "cell_count": cells}
        return Response(QuoteSerializer(reply).data, 201 if run else 200)


urlpatterns = [
    path("prompts/", Prompts.as_view()),
    path("prompts/named/", NamedPrompt.as_view()),
    path("evals/", Evals.as_view()),
]
