from evalsite.accounts.roles import Ability
from evalsite.review import disputes, exercises, sampling
from evalsite.review.plans import Plan
from evalsite.runs.adjudications import adjudicate_many
from tests.access import MEMBER, PRIVATE, Row
from tests.pages.suite import case, contains, sample_run

LABEL, VIEW, EDIT = Ability.LABEL, Ability.VIEW, Ability.EDIT


def rows(project, admin):
    run = sample_run(project, [case(PRIVATE, PRIVATE, contains(PRIVATE))], description=PRIVATE)
    practice = exercises.draw_practice(run=run, actor=admin, plan=Plan())
    sample = sampling.draw(run=run, actor=admin, plan=Plan(size=1)).pk
    sampling.set_closed(sample=practice, actor=admin, closed=True)
    dispute = disputes.flag(cell_id=run.first_id, actor=admin, note=PRIVATE).pk
    batch = adjudicate_many(
        run=run, cell_ids=[run.first_id + 1], actor=admin, verdict="fail", note=""
    )
    here, api, suite = f"/runs/{run.pk}", f"/api/v1/runs/{run.pk}", f"/suites/{run.suite_id}"
    drawn, verdict = f"/api/v1/samples/{sample}", {"verdict": "fail", "revision": 0, "expected": 2}
    return [
        Row(f"/projects/{project.slug}/review/", get=MEMBER),
        Row(f"/projects/{project.slug}/disputes/", get=VIEW),
        Row(f"/review/{sample}/", get=LABEL, post=LABEL),
        Row(f"{here}/review/", get=VIEW, post=EDIT, data={"kind": "estimate"}),
        Row(f"{here}/review/forecast/", get=VIEW),
        Row(f"{here}/review/rates/", get=VIEW),
        Row(f"/samples/{sample}/", get=VIEW),
        Row(f"/samples/{sample}/cells/", get=VIEW),
        Row(f"/samples/{sample}/change/", post=EDIT, data={"closed": "1"}),
        Row(f"{here}/disputes/", get=VIEW, post=EDIT, data=verdict),
        Row(f"{here}/decisions/", get=EDIT, post=EDIT, data=verdict),
        Row(f"{here}/decisions/{batch}/undo/", post=EDIT),
        Row(f"/cells/{run.first_id}/discuss/", post=VIEW, data={"text": "Why?"}),
        Row(f"/cells/{run.first_id}/discuss/", post=EDIT, data={"assignee": "ada"}),
        Row(f"{suite}/audit/", get=VIEW),
        Row(f"{suite}/audit.csv", get=VIEW),
        Row("/api/v1/review/", get=LABEL, own_project=True),
        Row(f"{api}/samples/", get=VIEW, post=EDIT, data={"size": 1}),
        Row(f"{api}/samples/forecast/", get=VIEW),
        Row(f"{api}/funnel/", get=VIEW),
        Row(f"{drawn}/", get=VIEW, patch=EDIT, data={"closed": True}),
        Row(f"{drawn}/rounds/", post=EDIT),
        *(Row(f"{drawn}/{action}/", post=LABEL) for action in ("next", "labels", "undo")),
        Row(f"/api/v1/samples/{practice.pk}/comparison/", get=LABEL),
        Row(f"{api}/disputes/", get=VIEW),
        Row(f"{api}/queue/", get=VIEW),
        Row(f"{api}/decisions/", post=EDIT, data=verdict),
        Row(f"{api}/decisions/{batch}/", delete=EDIT),
        Row(f"/api/v1/cells/{run.first_id}/flags/", post=VIEW),
        Row(f"/api/v1/disputes/{dispute}/", get=VIEW, patch=EDIT, data={"assignee": "ada"}),
        Row(f"/api/v1/disputes/{dispute}/comments/", post=VIEW, data={"text": "Why?"}),
        Row(f"/api/v1{suite}/audit/", get=VIEW),
    ]
