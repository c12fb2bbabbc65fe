"""Datasets, their versions and their tests."""

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.generics import GenericAPIView, ListAPIView
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from evalsite.accounts.roles import Ability, require
from evalsite.api.authentication import actor_of, project_of
from evalsite.api.dataset_shapes import (
    DatasetChangeSerializer,
    DatasetSerializer,
    DatasetTestSerializer,
    KeptCellSerializer,
    NewDatasetSerializer,
    NewTestsSerializer,
    TestEditsSerializer,
    TestsFileSerializer,
    UploadedDatasetSerializer,
)
from evalsite.api.pagination import Keyset
from evalsite.api.rubrics import ReferenceSerializer
from evalsite.api.runs import RefusalSerializer, run_for
from evalsite.api.transfer import WhateverIsAccepted
from evalsite.api.validation import valid
from evalsite.configs.library import NotStored
from evalsite.datasets import editing, lookup, upkeep
from evalsite.datasets.models import Dataset, DatasetVersion, Entry
from evalsite.runs.building import downloads, sources
from evalsite.runs.filters import whole_number
from evalsite.runs.models import IDS_A_RUN, Cell


def project_id_for(request: Request, ability: Ability) -> int:
    return require(actor_of(request), project_of(request).pk, ability).project_id


def _dataset(request: Request, dataset_id: int, ability: Ability) -> Dataset:
    dataset = get_object_or_404(Dataset, pk=dataset_id)
    require(actor_of(request), dataset.project_id, ability)
    return dataset


class Datasets(ListAPIView):
    serializer_class = DatasetSerializer

    def get_queryset(self) -> QuerySet[DatasetVersion]:
        return lookup.latest_versions(project_id_for(self.request, Ability.VIEW))

    @extend_schema(
        summary="Make a dataset", request=NewDatasetSerializer, responses={201: DatasetSerializer}
    )
    def post(self, request: Request) -> Response:
        project_id = project_id_for(request, Ability.EDIT)
        sent = valid(NewDatasetSerializer, request.data)
        dataset = editing.create_dataset(project_id=project_id, actor=actor_of(request), **sent)
        return Response(DatasetSerializer(dataset.latest).data, 201)


class NamedDataset(APIView):
    @extend_schema(
        summary="Find a version as a config names it, and keep it from changing",
        request=ReferenceSerializer,
        responses=DatasetSerializer,
    )
    def post(self, request: Request) -> Response:
        project_id = project_id_for(request, Ability.VIEW)
        reference = valid(ReferenceSerializer, request.data)["reference"]
        try:
            name, version = lookup.frozen_version(project_id, reference)
        except NotStored as error:
            raise NotFound(str(error)) from None
        return Response(DatasetSerializer(version).data | {"name": name})


class OneDataset(APIView):
    @extend_schema(
        summary="Rename or archive a dataset",
        request=DatasetChangeSerializer,
        responses=DatasetSerializer,
    )
    def patch(self, request: Request, dataset_id: int) -> Response:
        dataset = _dataset(request, dataset_id, Ability.EDIT)
        sent = valid(DatasetChangeSerializer, request.data)
        upkeep.change_dataset(dataset=dataset, actor=actor_of(request), **sent)
        return Response(DatasetSerializer(dataset.latest).data)

    @extend_schema(summary="Delete a dataset that was never used", responses={204: None})
    def delete(self, request: Request, dataset_id: int) -> Response:
        dataset = _dataset(request, dataset_id, Ability.EDIT)
        upkeep.delete_dataset(dataset=dataset, actor=actor_of(request))
        return Response(status=204)


class DatasetDownload(APIView):
    content_negotiation_class = WhateverIsAccepted

    @extend_schema(
        summary="Download a version",
        parameters=[OpenApiParameter("ending", str, "path", enum=list(downloads.FORMATS))],
        responses={(200, "application/octet-stream"): OpenApiTypes.BINARY},
    )
    def get(
        self, request: Request, dataset_id: int, number: int, ending: str
    ) -> StreamingHttpResponse:
        versions = _dataset(request, dataset_id, Ability.VIEW).versions
        version = get_object_or_404(versions, number=number)
        return downloads.download(version=version, actor=actor_of(request), ending=ending)


@extend_schema(summary="List a dataset's versions, newest first")
class DatasetVersions(ListAPIView):
    serializer_class = DatasetSerializer

    def get_queryset(self) -> QuerySet[DatasetVersion]:
        dataset = _dataset(self.request, self.kwargs["dataset_id"], Ability.VIEW)
        return dataset.versions.select_related("author")


class ByPosition(Keyset):
    ordering = "position"


class DatasetTests(GenericAPIView):
    serializer_class = DatasetTestSerializer
    pagination_class = ByPosition

    @extend_schema(
        summary="List a dataset's tests",
        parameters=[OpenApiParameter("version", int, description="Else the latest.")],
        responses=DatasetTestSerializer(many=True),
    )
    def get(self, request: Request, dataset_id: int) -> Response:
        dataset = _dataset(request, dataset_id, Ability.VIEW)
        number = request.query_params.get("version") or str(dataset.latest_number)
        version = get_object_or_404(dataset.versions, number=whole_number("version", number, 10**9))
        page: list[Entry] = list(self.paginate_queryset(version.entries) or [])
        tests = [
            vars(each) | {"revision": editing.revision_of(each, version.columns)} for each in page
        ]
        return self.get_paginated_response(DatasetTestSerializer(tests, many=True).data)

    @extend_schema(
        summary="Add tests or columns",
        request=NewTestsSerializer,
        responses={201: DatasetSerializer},
    )
    def post(self, request: Request, dataset_id: int) -> Response:
        dataset = _dataset(request, dataset_id, Ability.EDIT)
        sent = valid(NewTestsSerializer, request.data)
        version = editing.add_tests(dataset=dataset, actor=actor_of(request), **sent)
        return Response(DatasetSerializer(version).data, 201)

    @extend_schema(
        summary="Change or remove tests, all or none",
        request=TestEditsSerializer,
        responses={200: DatasetSerializer, 409: RefusalSerializer},
    )
    def patch(self, request: Request, dataset_id: int) -> Response:
        dataset = _dataset(request, dataset_id, Ability.EDIT)
        edits = [editing.Edit(**each) for each in valid(TestEditsSerializer, request.data)["edits"]]
        try:
            version = editing.edit_tests(dataset=dataset, actor=actor_of(request), edits=edits)
        except editing.Conflict as conflict:
            return Response({"detail": f"{conflict} Positions: {sorted(conflict.tests)}."}, 409)
        return Response(DatasetSerializer(version).data)


class DatasetFiles(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(
        summary="Add a file's tests",
        request=TestsFileSerializer,
        responses={201: UploadedDatasetSerializer},
    )
    def post(self, request: Request, dataset_id: int) -> Response:
        dataset = _dataset(request, dataset_id, Ability.EDIT)
        sent = valid(TestsFileSerializer, request.data)
        upload = sources.read_upload(sent["file"].read(), sent["file"].name, sent["sheet"])
        save = editing.replace_tests if sent["replace"] else editing.add_tests
        version = save(
            dataset=dataset, actor=actor_of(request), columns=upload.columns, tests=upload.tests
        )
        return Response(DatasetSerializer(version).data | {"warnings": upload.notes}, 201)


class KeptCells(APIView):
    @extend_schema(
        summary="Add a cell as a test, with a corrected reference",
        request=KeptCellSerializer,
        responses={201: DatasetSerializer},
    )
    def post(self, request: Request, dataset_id: int) -> Response:
        dataset = _dataset(request, dataset_id, Ability.EDIT)
        sent = valid(KeptCellSerializer, request.data)
        run_for(request, sent["cell"] // IDS_A_RUN)
        cell = get_object_or_404(Cell, pk=sent["cell"])
        version = sources.add_cell(
            cell=cell, dataset=dataset, actor=actor_of(request), reference=sent["reference"]
        )
        return Response(DatasetSerializer(version).data, 201)


urlpatterns = [
    path("datasets/", Datasets.as_view()),
    path("datasets/named/", NamedDataset.as_view()),
    path("datasets/<int:dataset_id>/", OneDataset.as_view()),
    path("datasets/<int:dataset_id>/versions/", DatasetVersions.as_view()),
    path(
        "datasets/<int:dataset_id>/versions/<int:number>.<slug:ending>", DatasetDownload.as_view()
    ),
    path("datasets/<int:dataset_id>/tests/", DatasetTests.as_view()),
    path("datasets/<int:dataset_id>/files/", DatasetFiles.as_view()),
    path("datasets/<int:dataset_id>/cells/", KeptCells.as_view()),
]
