from evalsite.accounts.roles import Ability
from evalsite.reports import decisions
from evalsite.reports.policies import read_policy
from evalsite.reports.stored_policies import save_policy
from tests.access import PRIVATE, Row
from tests.reports.building import case, rate, run_of

VIEW, EDIT, MANAGE = Ability.VIEW, Ability.EDIT, Ability.MANAGE


def rows(project, admin):
    _, run = (run_of(project, [case(PRIVATE, each)], description=PRIVATE) for each in "pf")
    policy = {"require": [rate(1, exact=True)]}
    save_policy(suite=run.suite, actor=admin, policy=read_policy(policy), reason=PRIVATE)
    decided = f"/decisions/{decisions.decide(run=run, actor=admin).pk}"
    here, suite, why = f"/runs/{run.pk}", f"/suites/{run.suite_id}", {"reason": "Because"}
    hook = {"url": "http://127.0.0.1:9/hook"}
    read_only = ("comparison/", "comparison/tests/", "breakdown/", "slices/?by=vars.n")
    return [
        Row(f"{here}/compare/", get=VIEW),
        Row(f"{here}/compare/lower-is-better/", post=EDIT, data={"lower": "quality"}),
        Row(f"{here}/breakdown/?by=vars.n&slice=0", get=VIEW),
        Row(f"{here}/pin/", post=EDIT),
        Row(f"{here}/tags/", get=EDIT, post=EDIT),
        Row(f"{here}/gate/", get=VIEW, post=EDIT),
        Row(f"{decided}/", get=VIEW, post=MANAGE, data=why),
        Row(f"{suite}/unpin/", post=EDIT),
        Row(f"{suite}/gate/", get=VIEW),
        Row(f"{suite}/gate/policy/", get=MANAGE, post=MANAGE),
        Row(f"/projects/{project.slug}/webhook/", get=MANAGE, post=MANAGE, data=hook),
        *(Row(f"/api/v1{here}/{path}", get=VIEW) for path in read_only),
        Row(f"/api/v1{here}/tags/", get=VIEW, put=EDIT, data={"tags": {"a": "b"}}),
        Row(f"/api/v1{here}/pin/", post=EDIT),
        Row(f"/api/v1{here}/gate/", get=VIEW, post=EDIT),
        Row(f"/api/v1{decided}/", get=VIEW),
        Row(f"/api/v1{decided}/waiver/", post=MANAGE, data=why),
        Row(f"/api/v1{suite}/baseline/", get=VIEW, delete=EDIT),
        Row(f"/api/v1{suite}/lower-is-better/", get=VIEW, put=EDIT, data={"metrics": ["a"]}),
        Row(f"/api/v1{suite}/trend/", get=VIEW),
        Row(f"/api/v1{suite}/gate/", get=VIEW),
        Row(f"/api/v1{suite}/policies/", get=VIEW, post=MANAGE, data={"policy": policy, **why}),
        Row("/api/v1/webhook/", get=MANAGE, put=MANAGE, delete=MANAGE, data=hook, own_project=True),
        Row("/api/v1/webhook/test/", post=MANAGE, own_project=True),
    ]
