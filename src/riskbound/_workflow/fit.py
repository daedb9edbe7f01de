"""The job: split, encode, learn, freeze, certify and describe."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from riskbound._runtime import deadline
from riskbound._runtime.cluster import connected
from riskbound._runtime.errors import collecting_warnings, warn
from riskbound._runtime.progress import announce
from riskbound._runtime.threads import use_threads
from riskbound._workflow.diagnostics import checks
from riskbound._workflow.diagnostics.details import fit_details, summarise
from riskbound._workflow.evaluation.certify import certify_held_out, evaluation_spec, with_choosers
from riskbound._workflow.families.registry import check_model
from riskbound._workflow.guarantees.registry import check_guarantees, fit_guarantees
from riskbound._workflow.model.drift import Profile
from riskbound._workflow.model.model import Model
from riskbound._workflow.model.model_file import SavedModel
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.model.typical import with_typical_rows
from riskbound._workflow.options import FitOptions
from riskbound._workflow.search.learn import learn
from riskbound._workflow.sources.registry import open_source


def run_fit(data: Any, options: FitOptions, words: list[str]) -> Model:
    """`words` are what the command line would say for the data."""
    check_model(options)
    options.check_refit()
    with (
        use_threads(options.jobs),
        deadline.time_limit(options.time_limit),
        collecting_warnings() as warnings,
        connected(options.scheduler),
        ExitStack() as scratch,
    ):
        announce("Reading the table", 0.0)
        source = open_source(data, options, scratch)
        prepared = source.prepared
        checks.check_columns(prepared)
        check_guarantees(prepared, options)

        learnt = learn(source, options)
        out_of_fold, decision = learnt.out_of_fold, learnt.decision
        if decision is not None:
            out_of_fold = replace(out_of_fold, predicted=decision.classes(out_of_fold.output))
        guarantees = fit_guarantees(prepared, options, out_of_fold)
        for guarantee in guarantees:
            decision = decision and guarantee.decide(decision)
        predictor = Predictor(
            prepared.layout,
            prepared.encoder,
            prepared.classes,
            learnt.members,
            decision,
            prepared.floor,
            guarantees,
            Profile.of(prepared.encoder, prepared.train, prepared.training, prepared.dependence),
        )
        predictor = with_typical_rows(predictor, prepared.training)
        spec = evaluation_spec(source, options)

        # The model is frozen: only from here on is a held-out row scored.
        announce("Scoring the held-out rows", 0.93)
        predictor, outcomes, evaluation = certify_held_out(predictor, spec, source, options)
        spec = with_choosers(spec, guarantees, outcomes)
        if evaluation is not None:
            checks.check_result(evaluation)
        learnt = replace(learnt, decision=predictor.decision)

        announce("Explaining the model", 0.96)
        summary = summarise(prepared, learnt, options, evaluation, outcomes, warnings)
        details = fit_details(predictor, prepared, learnt, options, summary, outcomes, words)
    for message in dict.fromkeys(warnings):
        warn(message)
    return Model(SavedModel(predictor, spec, summary, details))
