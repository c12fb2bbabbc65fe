"""Starts a run on another's outputs. The browser, the API and the CLI all come here."""

from __future__ import annotations

import shlex
from pathlib import PurePath

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.accounts.models import User
from evalsite.accounts.roles import Ability, require
from evalsite.configs.plan import ConfigError, Place
from evalsite.configs.rendering import setup_environment
from evalsite.configs.secrets import Secrets
from evalsite.configs.untrusted import reads_machine
from evalsite.runs import control
from evalsite.runs.drafts import MAX_UNTRUSTED_CELLS
from evalsite.runs.models import Run
from evalsite.runs.needs import Needs
from evalsite.runs.planning import add_batches, store_run
from evalsite.runs.regrading.drafts import RegradeDraft
from evalsite.runs.regrading.estimates import Forecast, forecast
from evalsite.runs.regrading.lineage import store_lineage
from evalsite.runs.regrading.reuse import pairs_between
from grading import scripts
from grading.engine import transform_of
from grading.environment import Environment
from grading.values import static_fault


def check_source(source: Run) -> None:
    if source.state in Run.ACTIVE and not source.interrupted:
        raise control.Refused(_("This run is still under way. Wait for it, or cancel it."))


def check_untrusted_source(source: Run, actor: User) -> None:
    """Before a draft is made, since that is done while a web request waits."""
    require(actor, source.project_id, Ability.EDIT)
    check_source(source)
    if source.cell_count > MAX_UNTRUSTED_CELLS:
        raise _needs_command(source, _("This run is too large to re-grade from here."))


def untrusted_forecast(draft: RegradeDraft) -> Forecast:
    """Raises NeedsCommand unless connections and sandboxes can do the work."""
    source = draft.source
    if _needs_machine(draft):
        problem = _("This run uses files, scripts or variables of its own.")
        raise _needs_command(source, problem, draft.adds_columns)
    expected = forecast(draft, trusted=False)
    needs = _needs(draft, expected, Secrets(), Environment())
    if faults := [*needs.faults, *needs.warnings]:
        if draft.plan.setup.trusted or source.origin:
            problem = _("This needs a judge that is not one of the project's connections.")
            raise _needs_command(source, problem, draft.adds_columns)
        raise ConfigError(faults)
    return expected


def start(draft: RegradeDraft, actor: User, expected: Forecast | None = None) -> Run:
    """From the browser or the API. `expected` is its `untrusted_forecast`, if that is in hand.

    Raises Refused or ConfigError.
    """
    check_untrusted_source(draft.source, actor)
    run = _store(draft, expected or untrusted_forecast(draft), actor, local=False, trusted=False)
    control.queue(run)
    return run


def store_trusted(draft: RegradeDraft, expected: Forecast, *, local: bool) -> Run:
    """From the command line. Raises ConfigError if a judge that is needed cannot work."""
    plan = draft.plan
    needs = _needs(draft, expected, plan.secrets, setup_environment(plan.setup, plan.secrets))
    if needs.faults:
        raise ConfigError(needs.faults)
    return _store(draft, expected, None, local=local, trusted=True)


def _needs(
    draft: RegradeDraft, expected: Forecast, secrets: Secrets, environment: Environment
) -> Needs:
    """Only of the judges that will be asked: the rest may be gone, and so may the writer."""
    needs = Needs(draft.plan.setup, secrets, draft.connections, environment)
    for assertion, settings in expected.judges:
        needs.add_assertions([assertion], settings, Place())
    return needs


def _store(
    draft: RegradeDraft, expected: Forecast, actor: User | None, *, local: bool, trusted: bool
) -> Run:
    source = draft.source
    draft.calls_out = bool(
        draft.plan.setup.extensions or expected.calls or expected.judged or _waits_on_code(draft)
    )
    run = store_run(draft, project_id=source.project_id, actor=actor, local=local, graded=True)
    with transaction.atomic():
        run.stored_setup.refresh_from_db()
        store_lineage(run, draft.lineage)
        chain = set(run.stored_setup.chain)
        add_batches(run, [index for index in range(run.row_count) if index not in chain])
        run.regraded_from = None if draft.adds_columns else source
        run.git_commit, run.git_branch = source.git_commit, source.git_branch  # Of the outputs.
        run.work_trusted = trusted
        run.state, run.seen_at = Run.State.QUEUED, timezone.now()
        run.save()
    return run


def _waits_on_code(draft: RegradeDraft) -> bool:
    return any(
        leaf.assertion.type == "webhook"
        or scripts.is_script_file(str(leaf.assertion.spec.get("value")))
        for was, test in draft.kinds.values()
        for leaf, equals in pairs_between(was, test)
        if not equals
    )


def _needs_machine(draft: RegradeDraft) -> bool:
    setup, sandbox = draft.plan.setup, Environment()
    if setup.filters or setup.extensions or reads_machine(setup.derived_metrics):
        return True
    if draft.adds_columns and reads_machine([test.vars for test in draft.sample.values()]):
        return draft.source.trusted
    for was, test in draft.kinds.values():
        own = [transform_of(test.options), draft.adds_columns and test.options.get("transformVars")]
        if reads_machine(own) or test.settings.get("assertScoringFunction"):
            return True
        for leaf, equals in pairs_between(was, test):
            check = leaf.assertion
            runs = (draft.adds_columns or not equals) and not check.untrusted
            outside = leaf.reads_outside and (draft.source.trusted or draft.source.origin)
            if runs and (outside or check.type == "webhook" or static_fault(check, sandbox)):
                return True
    return False


def _needs_command(source: Run, obstacle: str, adds_columns: bool = False) -> control.NeedsCommand:
    files = [PurePath(path).name for path in source.setup.config_files] or ["promptfooconfig.yaml"]
    command = "eval" if adds_columns else f"regrade {source.pk}"
    advice = _("Make the change in its config.")
    return control.NeedsCommand(
        f"{obstacle} {advice}", f"evalsite {command} -c {shlex.join(files)}"
    )
