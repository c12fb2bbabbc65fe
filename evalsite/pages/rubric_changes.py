"""A rubric in plain words, and what changed between two states of it."""

from dataclasses import dataclass
from typing import Any

from django.utils.translation import gettext as _

from evalsite.pages.diffs import marked
from evalsite.suites.contents import Content, Criterion, title_of, without
from evalsite.suites.criterion_forms import form_of

_SETTINGS = ""  # No criterion has this id.


@dataclass
class Described:
    title: str
    lines: dict[str, str]
    change: str = ""


def role_of(criterion: Criterion) -> str:
    if criterion.get("weight") == 0:
        return "measure"
    return "required" if criterion.get("required") else "counts"


def described(content: Content) -> dict[str, Described]:
    threshold = content["threshold"]
    rule = _("All must hold") if threshold is None else _("Score at least %g") % threshold
    settings = {
        _("Pass rule"): rule,
        _("Judge"): content["judge"],
        _("Guidance for reviewers"): content["guidance"],
    }
    found = {_SETTINGS: Described(_("The whole rubric"), _filled(settings))}
    for criterion in content["criteria"]:
        found[criterion["id"]] = Described(title_of(criterion), _lines(criterion))
    return found


def _lines(criterion: Criterion) -> dict[str, str]:
    lines = {}
    for part in form_of(criterion).walk():
        start = "".join(f"{key + 1}. " for key in part.path if isinstance(key, int))
        lines[start + _("Check")] = part.kind.title
        for field in part.fields:
            lines[start + field.label] = _("Yes") if field.text == "on" else field.text
    roles = {"measure": _("Only measure"), "required": _("Must pass"), "counts": ""}
    lines |= {
        _("Role"): roles[role_of(criterion)],
        _("Weight"): str(criterion.get("weight") or ""),
        _("Metric"): str(criterion.get("metric") or ""),
        _("Examples"): "\n".join(map(_example_line, criterion.get("examples", ()))),
    }
    return _filled(lines)


def _example_line(example: dict[str, Any]) -> str:
    if example.get("teach"):
        passes, fails = (
            _("Should pass (shown to the judge): %s"),
            _("Should fail (shown to the judge): %s"),
        )
    else:
        passes, fails = _("Should pass: %s"), _("Should fail: %s")
    return (passes if example["pass"] else fails) % example["output"][:200]


def _filled(lines: dict[str, str]) -> dict[str, str]:
    return {label: text for label, text in lines.items() if text}


def theirs_against(mine: Content, theirs: Content, key: str = _SETTINGS) -> dict[str, str]:
    """Their side of each line on which two editors differ. `key` is a criterion's id."""
    own, other = (described(content)[key] for content in (mine, theirs))
    lines = {
        label: other.lines.get(label, "–")
        for label in other.lines | own.lines
        if own.lines.get(label) != other.lines.get(label)
    }
    names = [
        {each["id"]: each["name"] for each in content["criteria"]}.get(key)
        for content in (mine, theirs)
    ]
    return lines if names[0] == names[1] else {_("Name"): other.title} | lines


def changes_between(old: Content, new: Content) -> list[Described]:
    before, after = described(old), described(new)
    specs = [{it["id"]: without(it, "standard") for it in each["criteria"]} for each in (old, new)]
    changes = []
    for key, now in after.items():
        if (was := before.get(key)) is None:
            changes.append(Described(now.title, now.lines, _("Added")))
        elif was != now or specs[0].get(key) != specs[1].get(key):
            lines: dict[str, str] = {
                label: marked(was.lines.get(label, ""), now.lines.get(label, ""))
                for label in was.lines | now.lines
                if was.lines.get(label) != now.lines.get(label)
            }
            changes.append(Described(marked(was.title, now.title), lines, _("Changed")))
    gone = (was for key, was in before.items() if key not in after)
    changes += [Described(was.title, was.lines, _("Removed")) for was in gone]
    if [key for key in before if key in after] != [key for key in after if key in before]:
        changes.append(Described(_("The order of the criteria"), {}, _("Changed")))
    return changes
