"""promptfoo's results format. Each result gains `status`, which tells an error from a fail."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

from evalsite.runs.derived import derived_of
from evalsite.runs.exports import sections
from evalsite.runs.exports.additions import FORMAT_VERSION, CellAdditions, RunAdditions, portable
from evalsite.runs.exports.encoding import json_bytes, json_items
from evalsite.runs.exports.excerpts import Excerpt, override_of
from evalsite.runs.models import Adjudication, Cell, Run
from evalsite.runs.reading import StoredCell, StoredRow
from evalsite.runs.records import ResultRow
from evalsite.runs.summaries import Figures
from grading.assertions import Assertion

_FAILURE_REASONS = {"pass": 0, "fail": 1, "error": 2}
_TOKEN_PARTS = ("prompt", "completion", "total")


def as_json(excerpt: Excerpt) -> Iterator[bytes]:
    yield b'{"evalId":"%d","results":' % excerpt.run.pk
    yield json_bytes(summary_part(excerpt))[:-1] + b',"results":'
    yield from json_items(results_in(excerpt))
    yield b"}," + json_bytes(config_part(excerpt.run))[1:-1]
    yield b',"evalsite":' + json_bytes(_additions(excerpt))[:-1] + b',"sections":{'
    for number, (name, section) in enumerate(sections.registered().items()):
        yield b"," * bool(number) + json_bytes(name) + b":"
        yield from json_items(section.export_section(excerpt))
    yield b"}}}\n"


def as_json_lines(excerpt: Excerpt) -> Iterator[bytes]:
    return (json_bytes(result) + b"\n" for result in results_in(excerpt))


def summary_part(excerpt: Excerpt) -> dict[str, Any]:
    """All of `results` but the list of results."""
    run, figures = excerpt.run, excerpt.summary.overall
    names = ("successes", "failures", "errors")
    stats: dict[str, Any] = dict(zip(names, figures.counts.values(), strict=True))
    stats["tokenUsage"] = _tokens(figures)
    if run.started_at and run.finished_at:
        stats["durationMs"] = round((run.finished_at - run.started_at).total_seconds() * 1000)
    timestamp = run.created_at.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"version": 3, "timestamp": timestamp, "prompts": _prompts(excerpt), "stats": stats}


def config_part(run: Run) -> dict[str, Any]:
    return {"config": config_of(run), "shareableUrl": None}


def config_of(run: Run) -> dict[str, Any]:
    setup = run.setup
    providers = {c.provider.name: c.provider for c in setup.columns}.values()
    optional = {"derivedMetrics": setup.derived_metrics, "tags": run.tags}
    return {
        "description": setup.description or run.suite.name,
        "prompts": list(dict.fromkeys(column.prompt.raw for column in setup.columns)),
        "providers": [{"id": each.id, "label": each.label} for each in providers],
        **{name: value for name, value in optional.items() if value},
    }


def prompts_of(run: Run) -> list[dict[str, Any]]:
    return _prompts(Excerpt(run))


def results_of(run: Run) -> Iterator[dict[str, Any]]:
    """As a hook's script gets them."""
    for result in results_in(Excerpt(run)):
        del result["evalsite"]
        yield result


def results_in(excerpt: Excerpt) -> Iterator[dict[str, Any]]:
    columns = [
        (each.prompt.label, _prompt_id(each.prompt.label), each.provider)
        for each in excerpt.run.setup.columns
    ]
    for row in excerpt.rows(with_results=True):
        planned = row.test.as_written()
        for stored in row.cells.values():
            cell, test = stored.cell, stored.test
            label, prompt_id, provider = columns[cell.column_index]
            verdict, response = _grading_result(stored), _response(cell)
            usage = response.get("tokenUsage")
            reported = response.get("metadata")
            result = {
                "id": str(cell.pk),
                "testIdx": row.row.index,
                "promptIdx": cell.column_index,
                "status": cell.status,
                "success": verdict["pass"],
                "score": verdict["score"],
                "failureReason": _FAILURE_REASONS[cell.status],
                "namedScores": verdict["namedScores"],
                "prompt": {"raw": cell.prompt or "", "label": label},
                "promptId": prompt_id,
                "provider": {"id": provider.id, "label": provider.label},
                "response": response,
                "latencyMs": cell.facts["usage"].get("latency_ms", 0),
                "cost": cell.facts["usage"].get("cost", 0),
                "tokenUsage": {
                    **dict.fromkeys(_TOKEN_PARTS, 0),
                    **(usage if isinstance(usage, dict) else {}),
                    "assertions": verdict["tokensUsed"],
                },
                "vars": test.vars,
                "metadata": test.metadata | reported if type(reported) is dict else test.metadata,
                "testCase": test.as_written() if cell.changes else planned,
                "gradingResult": verdict,
                "evalsite": _cell_additions(row, cell, planned),
            }
            if cell.status != "pass":
                result["error"] = cell.reason
            yield result


def _response(cell: Cell) -> dict[str, Any]:
    if cell.output is None:
        return {key: value for key, value in cell.response.items() if key != "output"}
    return {**cell.response, "output": cell.output_value}


def _cell_additions(row: StoredRow, cell: Cell, planned: dict[str, Any]) -> CellAdditions:
    score, low, high, facts = cell.score, cell.low, cell.high, cell.facts
    if graded := facts.get("graded"):  # A person overruled a check, and the figures moved.
        (score, low, high), facts = graded["scores"], graded["facts"]
    additions = CellAdditions(
        cell.machine_status,  # type: ignore[arg-type]
        score,
        low,
        high,
        row.row.test_index,
        row.row.repeat,
        row.row.key,
        facts.get("metrics", {}),
        cell.error_kind or None,  # type: ignore[arg-type]
        cell.layer == 2,
        cell.response.get("output"),
        rules_ms=cell.facts["usage"].get("rules_us", 0) / 1000,
    )
    if cell.changes:
        additions.planned = planned
    return additions


def named_scores(cell: Cell) -> dict[str, float]:
    metrics = cell.facts.get("metrics", {})
    return {name: parts[0] / parts[1] for name, parts in metrics.items() if parts[1]}


def _grading_result(stored: StoredCell) -> dict[str, Any]:
    cell, components = stored.cell, []
    if stored.results:
        # As promptfoo does, a set is followed by its members.
        for component in _components(stored.test.assertions, iter(stored.results)):
            components.append(component)
            if "componentResults" in component:
                components += component["componentResults"]
    verdict = {
        "pass": cell.status == "pass",
        "score": cell.score or 0,
        "reason": cell.reason,
        "namedScores": named_scores(cell),
        "tokensUsed": {"total": cell.facts["usage"].get("judge_tokens", 0)},
        "componentResults": components,
    }
    if override := override_of(cell):
        components.append(_rating(override))
        verdict["comment"] = override.note
    return verdict


def _components(assertions: Sequence[Assertion], rows: Iterator[ResultRow]) -> list[dict[str, Any]]:
    components = []
    for assertion in assertions:
        _, _, found, score, metric, reason, extra = next(rows)
        status = "pass" if found == "fail" and not assertion.weight else found
        component: dict[str, Any] = {
            "status": status,
            "pass": status == "pass",
            "score": score or 0,
            "reason": reason,
            "assertion": assertion.spec,
        }
        if extra or score is None or status != found or metric != assertion.metric:
            extra = extra or {}
            component["evalsite"] = {"status": found, "score": score, "metric": metric, **extra}
            if extra.get("error_kind") == "grader":
                component["metadata"] = {"graderError": True}
            if "named_scores" in extra:
                component["namedScores"] = extra["named_scores"]
        if members := assertion.members:
            component["componentResults"] = _components(members, rows)
            described = {"type": assertion.type, "assertionCount": len(members)}
            component["metadata"] = {"assertionSet": described}
        components.append(component)
    return components


def _rating(override: Adjudication) -> dict[str, Any]:
    return {
        "status": override.verdict,
        "pass": override.verdict == "pass",
        "score": int(override.verdict == "pass"),
        "reason": f"Set by {override.actor}.",
        "comment": override.note,
        "assertion": {"type": "human"},
        "metadata": {"author": str(override.actor)},
    }


def _additions(excerpt: Excerpt) -> RunAdditions:
    run, setup = excerpt.run, portable(excerpt.run.setup)
    setup.filtered |= excerpt.is_filtered
    setup.tags = run.tags
    return RunAdditions(
        FORMAT_VERSION,
        run.suite.name,
        run.version.source,
        setup,
        run.state,
        run.message,
        run.started_at,
        run.finished_at,
        run.git_commit,
        run.git_branch,
        run.warnings,
        [column.derived_metrics for column in excerpt.columns if not excerpt.is_filtered],
    )


def _prompts(excerpt: Excerpt) -> list[dict[str, Any]]:
    run = excerpt.run
    parts = zip(run.setup.columns, excerpt.summary.columns, excerpt.columns, strict=True)
    return [
        {
            "id": _prompt_id(column.prompt.label),
            "raw": column.prompt.raw,
            "label": column.prompt.label,
            "provider": column.provider.name,
            "metrics": _metrics(
                figures, {} if excerpt.is_filtered else derived_of(run, stored, figures)
            ),
        }
        for column, figures, stored in parts
    ]


def _metrics(figures: Figures, derived: dict[str, float]) -> dict[str, Any]:
    metrics = figures.metrics
    return {
        "score": figures.total("score"),
        "testPassCount": figures.counts["pass"],
        "testFailCount": figures.counts["fail"],
        "testErrorCount": figures.counts["error"],
        "totalLatencyMs": figures.total("latency_ms"),
        "tokenUsage": _tokens(figures),
        "namedScores": figures.metric_totals | derived,
        "namedScoresCount": {name: metric.graded for name, metric in metrics.items()},
        "namedScoreWeights": {name: figures.sums["metric.weight"][name] for name in metrics},
        "cost": figures.total("cost"),
    }


def _tokens(figures: Figures) -> dict[str, Any]:
    usage = {part: round(figures.total(f"{part}_tokens")) for part in _TOKEN_PARTS}
    judges = {"total": round(figures.total("judge_tokens"))}
    return {**usage, "numRequests": figures.cells, "assertions": judges}


def _prompt_id(label: str) -> str:
    return sha256(label.encode(errors="surrogatepass")).hexdigest()
