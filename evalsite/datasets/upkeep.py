"""Naming, archiving and deleting datasets. A name never comes to mean other tests than it did."""

from __future__ import annotations

from itertools import count

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.accounts.models import Project, User
from evalsite.accounts.roles import Ability, require
from evalsite.datasets.lookup import names_taken
from evalsite.datasets.models import Dataset, DatasetVersion
from evalsite.datasets.names import checked_name, slug_of


def claimed_name(project_id: int, name: str, dataset_id: int | None = None) -> str:
    """Call it in a transaction: nobody else can take the name until that ends."""
    name = checked_name(name)
    Project.objects.select_for_update(no_key=True).get(pk=project_id)
    taken, holder_id = names_taken(project_id).get(slug_of(name), (name, None))
    if holder_id is None or holder_id == dataset_id:
        return name
    holder = Dataset.objects.get(pk=holder_id)
    if holder.name != taken:
        problem = _("“%(taken)s” is a former name of “%(name)s”, and configs may still use it.")
    elif holder.archived:
        problem = _("There is already an archived dataset named “%(name)s”.")
    else:
        problem = _("There is already a dataset named “%(name)s”.")
    raise ValidationError({"name": problem % {"taken": taken, "name": holder.name}})


def unused_name(project_id: int, stem: str) -> str:
    taken = names_taken(project_id)
    names = (f"{stem} {number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if slug_of(name) not in taken)


def locked_latest(dataset: Dataset, actor: User) -> DatasetVersion:
    require(actor, dataset.project_id, Ability.EDIT)
    dataset.refresh_from_db(from_queryset=Dataset.objects.select_for_update(no_key=True))
    return dataset.versions.select_for_update(no_key=True).get(number=dataset.latest_number)


@transaction.atomic
def change_dataset(
    *, dataset: Dataset, actor: User, name: str | None = None, archived: bool | None = None
) -> None:
    """None leaves a setting as it is."""
    locked_latest(dataset, actor)
    if name is not None:
        name = claimed_name(dataset.project_id, name, dataset.pk)
        old = [*dataset.former_names, dataset.name] if dataset.is_used else []
        dataset.name, dataset.slug = name, slug_of(name)
        dataset.former_names = [each for each in old if slug_of(each) != dataset.slug]
    if archived is not None:
        dataset.archived = archived
    dataset.save()


@transaction.atomic
def delete_dataset(*, dataset: Dataset, actor: User) -> None:
    locked_latest(dataset, actor)
    if dataset.is_used:
        raise ValidationError(_("Runs may name this dataset's versions. Archive it instead."))
    dataset.delete()
