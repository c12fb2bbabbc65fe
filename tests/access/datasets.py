from evalsite.accounts.roles import Ability
from evalsite.calibration.health import health_of
from evalsite.datasets.editing import NewTest, create_dataset
from evalsite.datasets.prompts import save_prompt
from evalsite.runs.regrading import proposals, starting
from tests.access import PRIVATE, Row
from tests.pages.suite import case, contains, sample_run
from tests.runs.building import work

VIEW, EDIT = Ability.VIEW, Ability.EDIT


def rows(project, admin):
    source = sample_run(project, [case(PRIVATE, PRIVATE, contains(PRIVATE))], description=PRIVATE)
    with proposals.with_skipped_judges(source) as draft:
        run = work(starting.start(draft, admin))
    owner = {"project_id": project.pk, "actor": admin, "name": PRIVATE}
    dataset = create_dataset(**owner, columns=["q"], tests=[NewTest({"q": PRIVATE})])
    prompt = save_prompt(**owner, text=PRIVATE).prompt
    criterion = health_of(run.suite).tallies[0].key
    here, table, api = f"/runs/{run.pk}", f"/datasets/{dataset.pk}", "/api/v1"
    named, kept = (
        {"name": "New", "text": "Hi", "columns": ["q"]},
        {"cell": run.first_id, "reference": "x"},
    )
    return [
        Row(f"{here}/regrade/", get=EDIT, post=EDIT, data={"way": "skipped"}),
        Row(f"{here}/changes/", get=VIEW),
        Row(f"{here}/changes.md", get=VIEW),
        Row(f"{here}/columns/0/edit/", get=EDIT, post=EDIT),
        Row(f"/cells/{run.first_id}/keep/", get=EDIT, post=EDIT, data=named),
        Row(f"/suites/{run.suite_id}/health/", get=VIEW),
        Row(f"/projects/{project.slug}/evals/new/", get=EDIT, post=EDIT),
        Row(f"/projects/{project.slug}/datasets/", get=VIEW, post=EDIT, data=named),
        Row(f"{table}/", get=VIEW, post=EDIT, data={"new:q": "Why?"}),
        Row(f"{table}/upload/", post=EDIT),
        Row(f"{table}/change/", post=EDIT, data={"archived": "yes"}),
        Row(f"{table}/versions/1.csv", get=VIEW),
        Row(f"/suites/{run.suite_id}/health/{criterion}/fails/", get=VIEW),
        Row(f"/prompts/{prompt.pk}/", get=VIEW),
        Row(f"{api}{here}/regrades/", post=EDIT, data={"skipped": True}),
        Row(f"{api}{here}/columns/", post=EDIT),
        Row(f"{api}{here}/changes/", get=VIEW),
        Row(f"{api}/suites/{run.suite_id}/health/", get=VIEW),
        Row(f"{api}/datasets/", get=VIEW, post=EDIT, data=named, own_project=True),
        Row(f"{api}/datasets/named/", post=VIEW, own_project=True),
        Row(f"{api}{table}/", patch=EDIT, delete=EDIT),
        Row(f"{api}{table}/versions/", get=VIEW),
        Row(f"{api}{table}/versions/1.csv", get=VIEW),
        Row(f"{api}{table}/tests/", get=VIEW, post=EDIT, patch=EDIT, data={"edits": []}),
        Row(f"{api}{table}/files/", post=EDIT),
        Row(f"{api}{table}/cells/", post=EDIT, data=kept),
        Row(f"{api}/prompts/", get=VIEW, post=EDIT, data=named, own_project=True),
        Row(f"{api}/prompts/named/", get=VIEW, own_project=True),
        Row(f"{api}/evals/", post=EDIT, own_project=True),
    ]
