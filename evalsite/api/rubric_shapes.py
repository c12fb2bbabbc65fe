"""What the rubrics API takes and gives."""

from typing import Any

from rest_framework import serializers as s

from evalsite.calibration.models import Job
from evalsite.calibration.previews import Output, Preview
from evalsite.calibration.releases import Release
from evalsite.suites.contents import fingerprint, obstacles
from evalsite.suites.models import Rubric, RubricVersion
from evalsite.suites.publishing import has_edits
from evalsite.suites.rubric_files import as_yaml
from evalsite.suites.rubric_templates import templates

_CONTENT = "`{threshold, judge, guidance, criteria}`. A criterion is an assertion with `examples`."


class RubricSerializer(s.Serializer):
    id = s.IntegerField()
    name = s.CharField()
    version = s.IntegerField(source="latest_number", help_text="0 until it is published.")
    edited_at = s.DateTimeField()


class RubricDetailSerializer(RubricSerializer):
    draft = s.DictField(help_text=_CONTENT)
    seen = s.SerializerMethodField(help_text="Send it back with a write.")
    has_edits = s.SerializerMethodField()
    faults = s.SerializerMethodField(help_text="Why the draft cannot be published.")

    def get_seen(self, rubric: Rubric) -> str:
        return fingerprint(rubric.draft)

    def get_has_edits(self, rubric: Rubric) -> bool:
        return has_edits(rubric)

    def get_faults(self, rubric: Rubric) -> list[str]:
        return obstacles(rubric.draft)


class NewRubricSerializer(s.Serializer):
    name = s.CharField()
    template = s.ChoiceField(list(templates()), required=False)
    suite = s.IntegerField(required=False, max_value=2**31, help_text="Start from its checks.")
    draft = s.DictField(required=False, help_text=_CONTENT)


class SeenSerializer(s.Serializer):
    seen = s.CharField(help_text="As it was last read. The answer is 409 if the draft has changed.")


class DraftSerializer(SeenSerializer):
    draft = s.DictField(help_text=_CONTENT)


class RubricFileSerializer(s.Serializer):
    yaml = s.CharField(trim_whitespace=False)
    replace = s.BooleanField(default=False, help_text="Even edits that are not published.")


class RubricVersionSerializer(s.Serializer):
    number = s.IntegerField()
    reason = s.CharField()
    bar_moved = s.BooleanField()
    author = s.CharField(allow_null=True)
    created_at = s.DateTimeField()


class RubricVersionDetailSerializer(RubricVersionSerializer):
    name = s.CharField(source="rubric.name")
    content = s.DictField(help_text=_CONTENT)
    yaml = s.SerializerMethodField()

    def get_yaml(self, version: RubricVersion) -> str:
        return as_yaml(version.rubric.name, version.content)


class PreviewPlaceSerializer(s.Serializer):
    run = s.IntegerField(required=False, min_value=0, help_text="Else the newest that uses it.")
    keep_own = s.BooleanField(
        default=False, help_text="If the run did not use the rubric, keep its own checks too."
    )


class PublishSerializer(PreviewPlaceSerializer, SeenSerializer):
    reason = s.CharField()
    bar_moved = s.BooleanField(help_text="People's earlier verdicts need a second look.")
    confirmed = s.BooleanField(default=False, help_text="Needed if the preview names risks.")


class JobRequestSerializer(PreviewPlaceSerializer):
    kind = s.RegexField(f"^({'|'.join(Job.Kind.values)})$")
    wish = s.CharField(default="", help_text="For `suggest`: what a good output does.")
    seen = s.CharField(required=False)


class JobSerializer(s.Serializer):
    kind = s.CharField()
    state = s.CharField()
    interrupted = s.BooleanField(help_text="Its worker is gone, so it will not end. Start another.")
    done = s.IntegerField()
    total = s.IntegerField()
    message = s.CharField()
    result = s.ListField(child=s.DictField(), help_text="Suggested criteria, or flips.")


class PreviewedOutputSerializer(s.Serializer):
    cell = s.IntegerField(source="stored.cell.pk")
    was = s.CharField()
    now = s.CharField(help_text="`skipped` while it waits for a judge.")
    human = s.CharField(allow_null=True)
    old_reason = s.CharField(source="stored.cell.reason")
    reason = s.CharField(source="case.result.reason")


class PreviewPriceSerializer(s.Serializer):
    calls = s.IntegerField()
    cost = s.FloatField(allow_null=True)


class PreviewAgreementSerializer(s.Serializer):
    labelled = s.IntegerField()
    draft = s.IntegerField()
    published = s.IntegerField(allow_null=True)
    run = s.IntegerField()
    waiting = s.IntegerField()
    ungraded = s.IntegerField(source="errors", help_text="Errors, which are left out.")
    taught = s.IntegerField(help_text="Left out, since a judge is shown them.")


class TradeoffSerializer(s.Serializer):
    threshold = s.FloatField()
    false_passes = s.IntegerField()
    false_fails = s.IntegerField()


class PreviewSerializer(s.Serializer):
    run = s.IntegerField(allow_null=True)
    outputs = s.IntegerField()
    newly_passing = s.IntegerField()
    newly_failing = s.IntegerField()
    changed = PreviewedOutputSerializer(many=True)
    mismatches = PreviewedOutputSerializer(many=True)
    agreement = PreviewAgreementSerializer(allow_null=True)
    tradeoffs = TradeoffSerializer(many=True)
    ask_price = PreviewPriceSerializer()
    regrade_price = PreviewPriceSerializer()
    risks = s.ListField(child=s.CharField())

    def to_representation(self, preview: Preview) -> dict[str, Any]:
        changed: list[Output] = [each for each in preview.outputs if each.now != each.was]
        figures = {
            "run": preview.trial.run and preview.trial.run.pk,
            "outputs": len(preview.outputs),
            "newly_passing": len(preview.newly("pass")),
            "newly_failing": len(preview.newly("fail")),
            "changed": changed,
            "mismatches": preview.mismatches,
            "agreement": preview.agreement,
            "tradeoffs": preview.tradeoffs() if preview.compared else [],
            "ask_price": preview.price_of(preview.cases_to_ask(labelled_only=False)),
            "regrade_price": preview.regrade_price(),
            "risks": Release(preview).risks,
        }
        return super().to_representation(figures)
