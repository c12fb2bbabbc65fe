"""The keys that a config may hold. Validation, warnings and the JSON Schema all read these."""

from __future__ import annotations

from typing import NamedTuple

TEXT, NUMBER, WHOLE, FLAG, LIST, MAP = (str,), (int, float), (int,), (bool,), (list,), (dict,)
SCALAR = TEXT + NUMBER + FLAG
ANY = SCALAR + LIST + MAP


class Key(NamedTuple):
    types: tuple[type, ...]
    help: str
    holds: str = ""  # The section that its map, or each map in its list, is.
    minimum: float | None = None
    maximum: float | None = None


class Section(NamedTuple):
    title: str  # As a message names it.
    keys: dict[str, Key]
    open: bool = False  # Other keys have a meaning too.


CONFIG = Section(
    "the config",
    {
        "$schema": Key(TEXT, "The schema that an editor checks this file against."),
        "description": Key(SCALAR, "What the suite tests. It also names the suite."),
        "tags": Key(MAP, "Labels stored with each run."),
        "metadata": Key(MAP, "Notes about the config."),
        "prompts": Key(TEXT + LIST + MAP, "Templates, files, globs or functions.", "prompt"),
        "providers": Key(TEXT + LIST + MAP, "The models or apps under test.", "provider"),
        "targets": Key(TEXT + LIST + MAP, "Another name for `providers`.", "provider"),
        "tests": Key(TEXT + LIST + MAP, "Tests, files of tests, or generators.", "test"),
        "defaultTest": Key(TEXT + MAP, "What every test starts from.", "test"),
        "scenarios": Key(TEXT + LIST, "Sets of vars crossed with tests.", "scenario"),
        "assertionTemplates": Key(MAP + LIST, "Assertions for `$ref` to point at."),
        "derivedMetrics": Key(LIST, "Metrics computed from named scores.", "derivedMetric"),
        "extensions": Key(TEXT + LIST, "Hooks, each as `file://path:function`."),
        "nunjucksFilters": Key(MAP, "Template filters, each a JavaScript file."),
        "env": Key(MAP, "Environment variables for the run. They are never stored."),
        "outputPath": Key(TEXT + LIST, "Files to write the results to."),
        "evaluateOptions": Key(MAP, "How to run.", "evaluateOptions"),
        "commandLineOptions": Key(MAP, "Defaults for flags.", "commandLineOptions"),
        "tracing": Key(MAP, "OpenTelemetry settings."),
        "sharing": Key(FLAG + MAP, "Has no effect: results stay on your own server."),
        "writeLatestResults": Key(FLAG, "Whether to store the run."),
        "redteam": Key(MAP, "Not supported: no attacks are generated."),
        "evalsite": Key(MAP, "Settings that only evalsite reads.", "evalsite"),
    },
)
PROMPT = Section(
    "a prompt",
    {
        "id": Key(SCALAR, "A name, or the file that holds the prompt."),
        "raw": Key(TEXT + LIST + MAP, "The template, or the file that holds it."),
        "label": Key(SCALAR, "The column's name."),
        "display": Key(TEXT, "An older name for `label`."),
        "config": Key(MAP, "Laid over the provider's config."),
    },
)
PROVIDER = Section(
    "a provider",
    {
        "id": Key(TEXT, "The provider, such as `openai:chat:gpt-4.1-mini` or `file://app.py`."),
        "label": Key(SCALAR, "The column's name."),
        "config": Key(MAP, "The provider's own settings."),
        "prompts": Key(TEXT + LIST, "Run only these prompts, by label."),
        "transform": Key(TEXT, "JavaScript, or a file, that changes each output."),
        "delay": Key(NUMBER, "Milliseconds to wait after each call.", minimum=0),
        "env": Key(MAP, "Environment variables for this provider."),
    },
)
TEST = Section(
    "a test",
    {
        "id": Key(SCALAR, "Pairs the test across runs, however its vars change."),
        "description": Key(SCALAR, "What the test is about."),
        "vars": Key(MAP + TEXT + LIST, "Values for the templates, or files that hold them."),
        "assert": Key(LIST + MAP + TEXT, "What the output must satisfy.", "assertion"),
        "threshold": Key(NUMBER, "The score at which the test passes."),
        "metadata": Key(MAP, "Values to filter and group by."),
        "options": Key(MAP, "Transforms, the judge, and provider settings.", "options"),
        "provider": Key(TEXT + MAP, "Answers this test in every column.", "provider"),
        "providers": Key(TEXT + LIST, "Run only on these providers, by label or id."),
        "prompts": Key(TEXT + LIST, "Run only with these prompts, by label or id."),
        "providerOutput": Key(ANY, "A recorded output, graded with no call."),
        "assertScoringFunction": Key(TEXT, "A file whose function decides the result."),
    },
)
OPTIONS = Section(
    "a test's options",
    {
        "provider": Key(TEXT + MAP, "The judge."),
        "rubricPrompt": Key(TEXT + LIST + MAP, "The judge's prompt."),
        "factuality": Key(MAP, "Scores for the grades of `factuality`."),
        "prefix": Key(SCALAR, "Put before the prompt."),
        "suffix": Key(SCALAR, "Put after the prompt."),
        "transform": Key(TEXT, "JavaScript, or a file, that changes the output."),
        "postprocess": Key(TEXT, "An older name for `transform`."),
        "transformVars": Key(TEXT, "JavaScript, or a file, that adds to the vars."),
        "storeOutputAs": Key(TEXT, "The var that holds this output in later tests."),
        "repeat": Key(WHOLE, "How many times to run this test.", minimum=1),
        "runSerially": Key(FLAG, "Never run this test beside another like it."),
        "disableVarExpansion": Key(FLAG, "Keep lists of text as lists."),
        "disableConversationVar": Key(FLAG, "Leave `_conversation` out."),
        "disableDefaultAsserts": Key(FLAG, "Leave out the assertions of `defaultTest`."),
    },
    open=True,
)
GRADING_OPTIONS = ("provider", "rubricPrompt", "factuality", "transform", "postprocess")
SCRIPT_OPTIONS = ("transform", "postprocess", "transformVars")
GENERATOR = Section(
    "a test generator",
    {
        "path": Key(TEXT, "The function, as `file://path:function`."),
        "config": Key(MAP, "Passed to the function."),
    },
)
SCENARIO = Section(
    "a scenario",
    {
        "description": Key(SCALAR, "What the scenario is about."),
        "config": Key(TEXT + LIST + MAP, "Each of these is crossed with the tests.", "test"),
        "tests": Key(TEXT + LIST + MAP, "The tests.", "test"),
    },
)
DERIVED_METRIC = Section(
    "a derived metric",
    {
        "name": Key(TEXT, "The metric's name."),
        "value": Key(TEXT + NUMBER, "A formula over summed named scores and `__count`."),
    },
)
_RUNNING = {
    "maxConcurrency": Key(WHOLE, "Calls in flight at once.", minimum=1),
    "repeat": Key(WHOLE, "How many times to run each test.", minimum=1),
    "delay": Key(NUMBER, "Milliseconds to wait after each call.", minimum=0),
    "cache": Key(FLAG, "Whether to reuse stored replies."),
    "filterRange": Key(TEXT, "Only the tests from `start:end`, counted from 0."),
    "generateSuggestions": Key(FLAG, "Not supported."),
}
EVALUATE_OPTIONS = Section(
    "`evaluateOptions`",
    {
        **_RUNNING,
        "timeoutMs": Key(NUMBER, "The longest that one call may take.", minimum=0),
        "maxEvalTimeMs": Key(NUMBER, "The longest that the run may take.", minimum=0),
        "showProgressBar": Key(FLAG, "Whether to show progress."),
    },
)
COMMAND_LINE_OPTIONS = Section(
    "`commandLineOptions`",
    {
        **_RUNNING,
        "description": Key(TEXT, "As `--description`."),
        "envPath": Key(TEXT + LIST, "As `--env-file`."),
        "prompts": Key(TEXT + LIST, "As `--prompts`."),
        "providers": Key(TEXT + LIST, "As `--providers`."),
        "tests": Key(TEXT + LIST, "As `--tests`."),
        "vars": Key(TEXT, "As `--tests`."),
        "assertions": Key(TEXT, "As `--assertions`."),
        "modelOutputs": Key(TEXT, "As `--model-outputs`."),
        "promptPrefix": Key(TEXT, "As `--prompt-prefix`."),
        "promptSuffix": Key(TEXT, "As `--prompt-suffix`."),
        "grader": Key(TEXT + MAP, "As `--grader`."),
        "var": Key(MAP, "As `--var`."),
        "tags": Key(MAP, "As `--tag`."),
        "output": Key(TEXT + LIST, "As `--output`."),
        "extension": Key(TEXT + LIST, "As `--extension`."),
        "filterPattern": Key(TEXT, "As `--filter-pattern`."),
        "filterPrompts": Key(TEXT, "As `--filter-prompts`."),
        "filterProviders": Key(TEXT, "As `--filter-providers`."),
        "filterTargets": Key(TEXT, "As `--filter-targets`."),
        "filterMetadata": Key(TEXT + LIST, "As `--filter-metadata`."),
        "filterFirstN": Key(WHOLE, "As `--filter-first-n`.", minimum=0),
        "filterSample": Key(WHOLE, "As `--filter-sample`.", minimum=0),
        "filterSampleSeed": Key(WHOLE, "As `--filter-sample-seed`."),
        "filterFailing": Key(TEXT, "As `--filter-failing`."),
        "filterFailingOnly": Key(TEXT, "As `--filter-failing-only`."),
        "filterErrorsOnly": Key(TEXT, "As `--filter-errors-only`."),
        "table": Key(FLAG, "Whether to print the table."),
        "tableCellMaxLength": Key(WHOLE, "The most characters in a cell of the table.", minimum=1),
        "progressBar": Key(FLAG, "Whether to show progress."),
        "write": Key(FLAG, "Whether to store the run."),
        "verbose": Key(FLAG, "Has no effect."),
        "share": Key(FLAG, "Has no effect: results stay on your own server."),
        "noShare": Key(FLAG, "Has no effect: results stay on your own server."),
        "watch": Key(FLAG, "Not supported."),
        "retryErrors": Key(FLAG, "Not supported: use `evalsite retry`."),
    },
)
EVALSITE = Section(
    "`evalsite`",
    {
        "project": Key(TEXT, "The project that holds the runs."),
        "funnel": Key(FLAG, "Skip a judge when the rules have settled the verdict."),
        "budget": Key(NUMBER, "Stop the run once it has cost this many US dollars.", minimum=0),
        "review": Key(MAP, "The sample to draw for people when a run ends.", "review"),
    },
)
MOST_RATERS = 20
REVIEW = Section(
    "`evalsite.review`",
    {
        "size": Key(WHOLE, "Cells to draw from each column.", minimum=1, maximum=10_000_000),
        "rate": Key(NUMBER, "Or a share of them, such as 0.05.", minimum=0.0001, maximum=1),
        "floor": Key(WHOLE, "The fewest that a rate draws.", minimum=0, maximum=10_000_000),
        "seed": Key(WHOLE, "Makes the draw repeatable.", minimum=0, maximum=2**53),
        "raters": Key(WHOLE, "People who label each cell.", minimum=1, maximum=MOST_RATERS),
        "second_share": Key(NUMBER, "The share that gets one more.", minimum=0, maximum=1),
        "confident": Key(NUMBER, "A judge's score that needs no look.", minimum=0.5, maximum=1),
    },
)
SECTIONS = {
    "prompt": PROMPT,
    "provider": PROVIDER,
    "test": TEST,
    "generator": GENERATOR,
    "options": OPTIONS,
    "scenario": SCENARIO,
    "derivedMetric": DERIVED_METRIC,
    "evaluateOptions": EVALUATE_OPTIONS,
    "commandLineOptions": COMMAND_LINE_OPTIONS,
    "evalsite": EVALSITE,
    "review": REVIEW,
}
