"""Judge a recording's updates, each from the user's own table before it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rlengine.learning.learner import Learner
from rlengine.traces.diagnosis.accounts import Account, account_for, with_implied_rho
from rlengine.traces.diagnosis.excuses import excuse_for
from rlengine.traces.diagnosis.finding import FittedRule
from rlengine.traces.diagnosis.formulas import learner_in_words
from rlengine.traces.diagnosis.interpretation import Interpretation
from rlengine.traces.diagnosis.moves import initial_size
from rlengine.traces.diagnosis.q_fitting import ANY_CHANGES
from rlengine.traces.diagnosis.q_rule import RuleForQ
from rlengine.traces.diagnosis.readings import MOST_ENTRIES, Readings
from rlengine.traces.diagnosis.tables import OwnTables
from rlengine.traces.diagnosis.unseen import (
    verdict_on_unseen,
    verdict_without_traces,
    without_the_unseen,
)
from rlengine.traces.diagnosis.verdicts import (
    Diagnosis,
    rounded,
    undecided,
    verdict_on,
    verdict_on_moves,
    verdict_with_replay,
    verdict_without_account,
)
from rlengine.traces.recordings.recording import Recording
from rlengine.traces.stated import has_stated, has_stated_alpha_and_gamma, what_is_unseen


@np.errstate(all="ignore")  # Wrong code often overflows.
def judge_updates(recording: Recording, most_changes: int = ANY_CHANGES) -> Diagnosis:
    """The diagnosis of the updates alone. `most_changes` is how many mistakes at once are looked for."""
    log, stated = recording.header.log, recording.header.learner
    if stated and what_is_unseen(stated):
        simpler = recording.with_header(learner=without_the_unseen(stated))
        return verdict_on_unseen(recording, stated, _judge_table(simpler, most_changes=0))
    if log is None:
        return _judge_table(recording, most_changes)
    if (replayed := log.replayed) is None:
        # A table that was summed with a guessed α can prove no mistake, so none is looked for.
        is_guessed = recording.header.q_is_summed and not has_stated(stated, "alpha")
        judged = _judge_table(recording, 0 if is_guessed else most_changes)
        if log.doubt and judged.verdict == "sound":
            return replace(judged, verdict="undecided", summary=f"No verdict: {log.doubt}")
        return judged
    if stated and (mismatch := replayed.first_mismatch):
        own = _judge_table(recording, most_changes)
        if not replayed.cause and (excuse := excuse_for(mismatch, recording, stated, own)):
            return undecided(recording, excuse)
        return verdict_with_replay(own, replayed, mismatch, stated)
    none_wrong = np.zeros(len(recording), bool)
    if stated and replayed.verdict == "sound":
        fitted = FittedRule(text=learner_in_words(stated), terms=RuleForQ.of(stated).terms)
        return Diagnosis("sound", replayed.summary, none_wrong, [], fitted, stated)
    return Diagnosis("undecided", replayed.summary, none_wrong)


def _judge_table(recording: Recording, most_changes: int) -> Diagnosis:
    """Judge the updates by the recorded table alone, whatever a log's replay has shown."""
    header = recording.header
    if not len(recording):
        return undecided(recording, "there are no steps yet")
    if recording.entry_count > MOST_ENTRIES:
        return undecided(recording, f"the table has more than {MOST_ENTRIES:,} entries")
    if header.q_type is None:
        lacks = "the log shows only ρ, so state the learner" if header.log else "Q is not recorded; pass it as `q`"
        return undecided(recording, lacks)
    has_traces = bool(header.learner and header.learner.trace_decay)
    if header.log and has_traces:
        return undecided(recording, "a log does not show the entries that traces move. State α and γ, to replay it")

    tables = OwnTables(recording)
    writes = tables.writes
    if writes.wrong_entry:
        judged = Diagnosis("faulty", "Its updates go to the wrong entries.", writes.has_strays, is_explained=True)
    elif not (tables.traces or writes.strays_are_rare):
        why = "it changes other entries than those it tries, as planning does, and not as traces that fade would"
        judged = undecided(recording, f"{why}. If Q is not indexed by the observation itself, give `state_of`")
    elif not header.log and header.q_type != "integer" and not tables.as_recorded.has_moved.any():
        # The code may be right, and be updating another table than the one that was given.
        judged = verdict_without_account(recording, tables.as_recorded)
    elif best := _best_account(tables, header.learner, most_changes):
        judged = verdict_on(*best, recording, tables.as_recorded)
    elif not header.log and (account := _account_of_moves(tables.as_recorded, header.learner)):
        judged = verdict_on_moves(account, recording, tables.as_recorded)
    else:
        judged = verdict_without_account(recording, tables.as_recorded)
    if tables.traces:
        judged = tables.traces.added_to(judged, header.learner)
    elif has_traces and judged.verdict == "sound" and not writes.has_strays.any():
        judged = verdict_without_traces(judged, tables.as_recorded)

    findings = [*filter(None, [writes.wrong_entry, writes.reset]), *judged.findings]
    if header.q_type == "integer" and judged.verdict != "sound" and all(f["code"] != "q-rounded" for f in findings):
        findings.append(rounded(0, step=1))
    is_usual_update = judged.judged_as and initial_size(judged.judged_as.alpha) == 1
    if tables.sets_q_at_ends and not is_usual_update and not any(finding["fault"] for finding in findings):
        findings.append(tables.sets_q_at_ends)
    is_faulty = any(finding["fault"] for finding in findings)
    if is_faulty and judged.verdict == "sound":
        judged = replace(judged, is_explained=True)
    return replace(judged, findings=findings, verdict="faulty" if is_faulty else judged.verdict)


def _best_account(
    tables: OwnTables, stated: Learner | None, most_changes: int
) -> tuple[Account, Interpretation] | None:
    """Find the first interpretation under which every step is accounted for, or else the best plain one."""
    partial = []
    for table in _with_rho(tables, stated):
        account = account_for(table.readings, stated, min(table.most_changes, most_changes))
        if account and account.is_complete:
            return account, table
        if account and table.is_plain:
            partial.append((account, table))
    return min(partial, key=lambda each: _steps_not_accounted_for(each[0]), default=None)


def _account_of_moves(readings: Readings, stated: Learner | None) -> Account | None:
    """The plain rule that fits the steps on which Q moved, whatever the others did."""
    if not readings.has_moved.any() or (stated and stated.traits.has_rho and np.isnan(readings.rho_after).all()):
        return None
    return account_for(readings._replace(is_shown=readings.has_moved), stated, most_changes=0)


def _steps_not_accounted_for(account: Account) -> int:
    """Steps that could not be judged count too, or an account that judges nothing would look best."""
    fit = account.fit or account.meant
    return int(np.count_nonzero(fit.differs | ~fit.is_judged))


def _with_rho(tables: OwnTables, stated: Learner | None) -> Iterator[Interpretation]:
    """Yield the table's interpretations. A ρ that was not recorded is taken as the updates imply it, and then as 0."""
    if not (stated and stated.traits.has_rho and np.isnan(tables.as_recorded.rho_after).all()):
        yield from tables.interpretations()
        return
    if not has_stated_alpha_and_gamma(stated):
        return
    for table in tables.interpretations():
        if initial_size(stated.alpha) and table.is_plain:
            yield table._replace(readings=with_implied_rho(table.readings, stated), most_changes=0)
        zeros = np.zeros(len(table.readings.q))
        yield table._replace(readings=table.readings._replace(rho=zeros, rho_after=zeros), most_changes=1)
