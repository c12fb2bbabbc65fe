"""Policies, the gate's decisions, waivers and the webhook."""

from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evalsite.accounts.roles import Ability, require
from evalsite.api.authentication import actor_of, project_of
from evalsite.api.compare import suite_for
from evalsite.api.pagination import Keyset
from evalsite.api.runs import run_for
from evalsite.api.structs import page_schema, reply_with, schema_of
from evalsite.api.validation import valid
from evalsite.reports import decisions, stored_policies, webhooks
from evalsite.reports.models import Decision
from evalsite.reports.policies import read_policy
from evalsite.reports.shapes import DecisionReport

_DECISION = schema_of(DecisionReport)
_POLICY = "The policy as an object, or as YAML text."


class AskSerializer(serializers.Serializer):
    policy = serializers.JSONField(required=False, help_text=f"{_POLICY} Else the suite's own.")
    wait = serializers.BooleanField(
        default=False, help_text="Answer 202 while the run or its review round is under way."
    )


class WaitingSerializer(serializers.Serializer):
    waiting = serializers.BooleanField()


class ReasonSerializer(serializers.Serializer):
    reason = serializers.CharField()


class PolicySerializer(ReasonSerializer):
    number = serializers.IntegerField(read_only=True)
    policy = serializers.JSONField(help_text=_POLICY)
    actor = serializers.CharField(read_only=True)
    created_at = serializers.DateTimeField(read_only=True)


def _page_of_decisions(request: Request, **whose: object) -> Response:
    pages = Keyset()
    page = pages.paginate_queryset(decisions.listed_decisions().filter(**whose), request) or []
    return reply_with({"next": pages.get_next_link(), "results": [*map(decisions.report_of, page)]})


class RunDecisions(APIView):
    @extend_schema(
        summary="List a run's decisions, newest first", responses={200: page_schema(DecisionReport)}
    )
    def get(self, request: Request, run_id: int) -> Response:
        return _page_of_decisions(request, run=run_for(request, run_id))

    @extend_schema(
        summary="Hold a run to a policy, and record the decision",
        request=AskSerializer,
        responses={201: _DECISION, 202: WaitingSerializer},
    )
    def post(self, request: Request, run_id: int) -> Response:
        run, asked = run_for(request, run_id, Ability.EDIT), valid(AskSerializer, request.data)
        policy = read_policy(asked["policy"]) if "policy" in asked else None
        if asked["wait"] and decisions.is_waiting(run, stored_policies.policy_for(run, policy)):
            return Response({"waiting": True}, 202)
        decision = decisions.decide(run=run, actor=actor_of(request), policy=policy)
        return reply_with(decisions.report_of(decision), 201)


class SuiteDecisions(APIView):
    @extend_schema(
        summary="List a suite's decisions, newest first",
        responses={200: page_schema(DecisionReport)},
    )
    def get(self, request: Request, suite_id: int) -> Response:
        return _page_of_decisions(request, suite=suite_for(request, suite_id))


def _decision(request: Request, decision_id: int, ability: Ability) -> Decision:
    decision = get_object_or_404(Decision.objects.select_related("suite"), pk=decision_id)
    require(actor_of(request), decision.suite.project_id, ability)
    return decision


class OneDecision(APIView):
    @extend_schema(summary="Read a decision", responses={200: _DECISION})
    def get(self, request: Request, decision_id: int) -> Response:
        return reply_with(decisions.report_of(_decision(request, decision_id, Ability.VIEW)))


class Waive(APIView):
    @extend_schema(
        summary="Waive a decision. Its verdict stays",
        request=ReasonSerializer,
        responses={201: _DECISION},
    )
    def post(self, request: Request, decision_id: int) -> Response:
        decision = _decision(request, decision_id, Ability.MANAGE)
        decisions.waive(
            decision=decision, actor=actor_of(request), **valid(ReasonSerializer, request.data)
        )
        return reply_with(decisions.report_of(decision), 201)


class Policies(GenericAPIView):
    serializer_class = PolicySerializer

    @extend_schema(
        summary="List a suite's policies, the current one first",
        responses=PolicySerializer(many=True),
    )
    def get(self, request: Request, suite_id: int) -> Response:
        page = self.paginate_queryset(suite_for(request, suite_id).policies.select_related("actor"))
        return self.get_paginated_response(PolicySerializer(page, many=True).data)

    @extend_schema(
        summary="Store a new version of a suite's policy", responses={201: PolicySerializer}
    )
    def post(self, request: Request, suite_id: int) -> Response:
        suite, given = (
            suite_for(request, suite_id, Ability.MANAGE),
            valid(PolicySerializer, request.data),
        )
        version = stored_policies.save_policy(
            suite=suite,
            actor=actor_of(request),
            policy=read_policy(given["policy"]),
            reason=given["reason"],
        )
        return Response(PolicySerializer(version).data, 201)


class DeliverySerializer(serializers.Serializer):
    id = serializers.IntegerField()
    event = serializers.CharField()
    created_at = serializers.DateTimeField()
    delivered_at = serializers.DateTimeField(allow_null=True)
    attempts = serializers.IntegerField()
    problem = serializers.CharField()


class WebhookSerializer(serializers.Serializer):
    url = serializers.CharField(write_only=True)
    host = serializers.CharField(read_only=True, allow_null=True, help_text="Null if none is set.")
    secret = serializers.CharField(read_only=True, required=False, help_text="Only when it is set.")
    deliveries = DeliverySerializer(read_only=True, many=True, help_text="The latest few.")


def _whose(request: Request) -> dict:
    return {"project_id": project_of(request).pk, "actor": actor_of(request)}


def _webhook(request: Request, **more: str) -> Response:
    webhook = webhooks.webhook_of(**_whose(request))
    deliveries = DeliverySerializer(webhooks.recent_deliveries(webhook), many=True).data
    return Response({"host": webhook and webhook.host, "deliveries": deliveries, **more})


class ProjectWebhook(APIView):
    @extend_schema(summary="Read the project's webhook", responses=WebhookSerializer)
    def get(self, request: Request) -> Response:
        return _webhook(request)

    @extend_schema(
        summary="Set the project's webhook", request=WebhookSerializer, responses=WebhookSerializer
    )
    def put(self, request: Request) -> Response:
        require(actor_of(request), project_of(request).pk, Ability.MANAGE)
        secret = webhooks.set_webhook(**_whose(request), **valid(WebhookSerializer, request.data))
        return _webhook(request, secret=secret)

    @extend_schema(summary="Remove the project's webhook", responses={204: None})
    def delete(self, request: Request) -> Response:
        webhooks.remove_webhook(**_whose(request))
        return Response(status=204)


class WebhookTrial(APIView):
    @extend_schema(summary="Send the webhook a test message", request=None, responses={202: None})
    def post(self, request: Request) -> Response:
        webhooks.send_test(**_whose(request))
        return Response(status=202)


urlpatterns = [
    path("runs/<int:run_id>/gate/", RunDecisions.as_view()),
    path("suites/<int:suite_id>/gate/", SuiteDecisions.as_view()),
    path("suites/<int:suite_id>/policies/", Policies.as_view()),
    path("decisions/<int:decision_id>/", OneDecision.as_view()),
    path("decisions/<int:decision_id>/waiver/", Waive.as_view()),
    path("webhook/", ProjectWebhook.as_view()),
    path("webhook/test/", WebhookTrial.as_view()),
]
