"""The forms in which an eval or a new column is described."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _

from evalsite.accounts.models import Project
from evalsite.configs.rendering import template_fault
from evalsite.datasets.names import MAX_NAME_LENGTH, column_name
from evalsite.pages.datasets import tests_file_field
from evalsite.pages.runs import likeliest_first
from evalsite.pages.templatetags.texts import Turn, plain_chat
from evalsite.runs.building.evals import WrittenPrompt
from grading.environment import Environment

_TAG = re.compile(r"\{\{([^{}]{1,200})\}\}")


class PromptForm(forms.Form):
    name = forms.CharField(label=_("Name"), max_length=MAX_NAME_LENGTH)
    text = forms.CharField(strip=False, error_messages={"required": _("Write the prompt.")})
    use_required_attribute = False

    def written(self) -> WrittenPrompt:
        return WrittenPrompt(self.cleaned_data["name"], self.cleaned_data["text"])

    def turns(self) -> list[Turn]:
        """A chat is edited a message at a time, so that nobody has to type its JSON."""
        text = self["text"].value() or ""
        return plain_chat(text) or [Turn("", text)]


def typed_prompt(sent: QueryDict, number: int) -> str:
    """The text that a prompt's boxes add up to. `number` is its place on the page, from 1."""
    texts = [text.replace("\r\n", "\n") for text in sent.getlist(f"text-{number}")]
    turns = zip(sent.getlist(f"role-{number}"), texts, strict=False)
    chat = [{"role": role, "content": text} for role, text in turns]
    return json.dumps(chat, ensure_ascii=False) if chat else "".join(texts)


def with_column_names(text: str, variables: Sequence[str]) -> str:
    """People type a column's title as their spreadsheet has it: `{{Order no.}}`."""

    def mended(tag: re.Match[str]) -> str:
        name = column_name(tag[1])
        is_title = name in variables and template_fault(tag[0], Environment())
        return f"{{{{{name}}}}}" if is_title else tag[0]

    return _TAG.sub(mended, text)


class ColumnForm(PromptForm):
    connection = forms.ChoiceField(label=_("Model"))


class EvalForm(forms.Form):
    name = forms.CharField(
        label=_("Name"),
        max_length=MAX_NAME_LENGTH,
        help_text=_("Runs with the same name are compared over time."),
        widget=forms.TextInput({"placeholder": _("Named after the dataset")}),
    )
    dataset = forms.ChoiceField(label=_("Dataset"))
    file = tests_file_field(_("Upload a table"))
    connections = forms.MultipleChoiceField(
        label=_("Each prompt runs on each model that you tick."),
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": _("Choose at least one model.")},
    )
    rubric = forms.ChoiceField(label=_("Rubric"), required=False)
    use_required_attribute = False


def connection_choices(project: Project) -> list[tuple[str, str]]:
    models = {each.name: each.provider.rpartition(":")[2] for each in likeliest_first(project)}
    return [
        (name, name if name == model else f"{name} ({model})") for name, model in models.items()
    ]


def offer(form: forms.Form, name: str, choices: list[tuple[str, Any]]) -> None:
    field: Any = form.fields[name]
    field.choices = choices
