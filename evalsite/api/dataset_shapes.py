"""What the calls on datasets take and give."""

from typing import Any

from rest_framework import serializers

from evalsite.datasets import editing


class DatasetSerializer(serializers.Serializer):
    id = serializers.IntegerField(source="dataset_id")
    name = serializers.CharField(source="dataset.name")
    version = serializers.IntegerField(source="number")
    columns = serializers.ListField(child=serializers.CharField())
    test_count = serializers.IntegerField()
    frozen = serializers.BooleanField(help_text="It has been used, so an edit starts the next.")
    archived = serializers.BooleanField(source="dataset.archived")
    author = serializers.CharField()
    created_at = serializers.DateTimeField()


class UploadedDatasetSerializer(DatasetSerializer):
    warnings = serializers.ListField(
        child=serializers.CharField(), default=list, help_text="What was passed over in the file."
    )


class NewTestsSerializer(serializers.Serializer):
    columns = serializers.ListField(child=serializers.CharField(), default=list)
    tests = serializers.ListField(
        child=serializers.DictField(), default=list, help_text="Each maps columns to values."
    )

    def validate_tests(self, tests: list[dict[str, Any]]) -> list[editing.NewTest]:
        return [editing.NewTest(cells) for cells in tests]


class NewDatasetSerializer(NewTestsSerializer):
    name = serializers.CharField()


class TestsFileSerializer(serializers.Serializer):
    file = serializers.FileField(help_text="CSV, TSV, XLSX, JSON or JSONL.")
    sheet = serializers.CharField(default="")
    replace = serializers.BooleanField(
        default=False, help_text="In place of all, as a new version."
    )


class DatasetTestSerializer(serializers.Serializer):
    position = serializers.IntegerField()
    cells = serializers.DictField()
    extras = serializers.DictField(allow_null=True, help_text="Its `assert`, `metadata` and so on.")
    revision = serializers.CharField(help_text="Send it back with an edit.")


class TestEditSerializer(serializers.Serializer):
    position = serializers.IntegerField(min_value=1, max_value=2**31 - 1)
    revision = serializers.CharField()
    cells = serializers.DictField(default=dict)
    deletes = serializers.BooleanField(default=False)


class TestEditsSerializer(serializers.Serializer):
    edits = serializers.ListField(child=TestEditSerializer(), max_length=1000)


class KeptCellSerializer(serializers.Serializer):
    cell = serializers.IntegerField(min_value=0, max_value=2**63 - 1)
    reference = serializers.CharField(allow_blank=True, trim_whitespace=False)


class DatasetChangeSerializer(serializers.Serializer):
    name = serializers.CharField(required=False, help_text="Configs may go on using the old one.")
    archived = serializers.BooleanField(required=False)
