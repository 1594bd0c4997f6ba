"""From an account of the updates to a verdict, with its findings in words."""

from dataclasses import dataclass, field, replace

import numpy as np

from rlengine.arrays import Bools
from rlengine.learning.learner import Learner, ReferenceEntry
from rlengine.numerals import counted, significant
from rlengine.traces.diagnosis.accounts import Account
from rlengine.traces.diagnosis.deviations import (
    OTHER_TABLE,
    SKIPPED_UPDATE,
    Deviation,
    deviation_of_the_rest,
    deviations_of,
    shapes_reward,
    weighs_otherwise,
)
from rlengine.traces.diagnosis.finding import CheckVerdict, Finding, FittedRule, Mismatch
from rlengine.traces.diagnosis.formulas import rules_in_words
from rlengine.traces.diagnosis.interpretation import Interpretation
from rlengine.traces.diagnosis.readings import Readings
from rlengine.traces.recordings.log_notes import Replayed
from rlengine.traces.recordings.recording import Recording
from rlengine.traces.stated import has_stated

_LEAST_CLEAR_UPDATES = 20
_MAY_HIDE_UPDATES = (
    "If the code has traces, planning or a second table, which change Q between the rows, say so in the learner."
)
OTHER_WEIGHTS = (
    "its target is a mean of Q(s′,·), but not with the probabilities that rholab expects, and it cannot see those "
    "of your code. With ε-greedy, each action gets ε divided by their number, and the best ones share the rest"
)
_RESULTS = {"delta": "δ", "q_after": "the new entry", "rho_after": "ρ"}


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """What a recording shows about the code that made it."""

    verdict: CheckVerdict
    summary: str
    """A sentence about the updates."""
    wrong: Bools
    """For each step, whether its update differs from what `judged_as` makes of the user's table before it."""
    findings: list[Finding] = field(default_factory=list)
    """The most important first."""
    fitted: FittedRule | None = None
    judged_as: Learner | None = None
    """The stated learner with its unstated settings fitted or, if none is stated, the one that was identified. Of a
    step size that falls by a formula that rholab lacks, it has the first value."""
    first_mismatch: Mismatch | None = None
    deviations: list[Deviation] = field(default_factory=list)
    """How the fitted rule departs from `judged_as`."""
    is_explained: bool = False
    """Whether the findings account for every wrong update."""
    judged: Bools | None = None
    """For each step, whether it was judged; None if no rule was found to judge by. A test of the policy is not."""

    def __repr__(self) -> str:
        return f"Diagnosis({self.verdict}, {[finding['code'] for finding in self.findings]})"


def undecided(recording: Recording, why: str) -> Diagnosis:
    return Diagnosis("undecided", f"No verdict: {why}.", np.zeros(len(recording), bool))


def verdict_without_account(recording: Recording, readings: Readings) -> Diagnosis:
    """No rule was found to judge by. Say why, and what would help."""
    moved, stated = np.count_nonzero(readings.has_moved), recording.header.learner
    if not moved:
        return undecided(recording, _why_q_is_unchanged(recording))
    goes_on = readings.is_shown & ~readings.terminated & ~readings.truncated
    goes_on[-1] = False  # The loop may have cut its last episode off here.
    has_error = (readings.reward != 0) | (np.abs(readings.next_value) > 0)
    if not readings.has_moved[goes_on].any() and np.count_nonzero(goes_on & has_error) >= _LEAST_CLEAR_UPDATES:
        return undecided(recording, f"Q changes only on the last step of an episode. {SKIPPED_UPDATE}")
    why = (
        "its updates do not clearly follow a rule that rholab knows"
        if moved >= 30
        else "too few updates have changed Q"
    )
    advice = "State the learner, with its step sizes" if stated is None else "State all its step sizes and any γ"
    if np.isnan(readings.rho_after).all() and (stated is None or stated.traits.has_rho):
        advice += ", and record ρ if it has one"
    if (readings.q_after == np.round(readings.q_after)).all():
        why += ". Q holds only whole numbers, as an integer array would"
    return undecided(recording, f"{why}. {advice}")


def verdict_on_moves(account: Account, recording: Recording, readings: Readings) -> Diagnosis:
    """Say that the code skips some updates, if `account` fits the others. It may mean to, so that is no fault."""
    skipped = np.flatnonzero(account.on(readings).meant.differs)
    if account.wrong.any() or not (len(skipped) and _is_beyond_doubt(account, [])):
        return verdict_without_account(recording, readings)
    why = (
        f"where Q changes it follows {account.learner.traits.title}, but it does not change in {len(skipped):,} of the "
        f"steps in which it should, first in step {skipped[0] + 1:,}"
    )
    return undecided(recording, f"{why}. {SKIPPED_UPDATE}")


def _why_q_is_unchanged(recording: Recording) -> str:
    steps = recording.steps
    rewarded = steps[steps["reward"] != 0]
    if not len(rewarded) or recording.header.log or recording.header.q_type == "integer":
        return "no update has changed Q, so almost any rule would fit"
    question = "Is the update missing, or is α 0?"
    if rewarded["terminated"].all():
        question = "Each of them ended an episode: does the loop `break` before the update?"
    evidence = f"no update has changed Q, though the reward was not 0 in {len(rewarded):,} of its {len(steps):,} steps"
    return f"{evidence}. {question} {OTHER_TABLE}"


def verdict_on(account: Account, table: Interpretation, recording: Recording, as_recorded: Readings) -> Diagnosis:
    """Come to a verdict from `account`, which was made under the interpretation `table`.

    That interpretation may assume a mistake, so the wrong steps are counted on the table `as_recorded`.
    """
    stated, learner = recording.header.learner, _with_reference(account, recording)
    rest = deviation_of_the_rest(account)
    deviations = [*filter(None, [table.deviation]), *deviations_of(account)]
    if table.decimals is not None:  # The digits that are missing were lost in the table, not in printing.
        as_recorded = as_recorded.as_exact()
    fitted, shown = _fitted(account, deviations, table), account if table.is_plain else account.on(as_recorded)
    wrong, mismatch, title = shown.wrong, shown.first_mismatch, learner.traits.title
    judged = shown.meant.is_judged | wrong
    if mismatch is None:
        if not (table.is_plain and account.readings.has_moved.any()):
            return verdict_without_account(recording, as_recorded)
        if learner.traits.has_rho and account.meant_for_rho is None:
            return undecided(recording, "Q follows the rule, but what moves ρ cannot be told. State its step size")
        if _never_looks_ahead(account, stated):
            advice = "Is γ·max Q(s′) missing, or always 0? If γ = 0 is meant, state it"
            return undecided(recording, f"its target is r alone on every step. {advice}")
        summary = f"Its updates follow {title}: {np.count_nonzero(judged):,} were judged."
        return Diagnosis("sound", summary, wrong, [], fitted, learner, judged=judged)

    if recording.header.log is None and table.is_plain and not rest and shapes_reward(account):
        advice = "If you shape the reward, do so in a wrapper inside the one that records"
        return replace(undecided(recording, f"it learns from other rewards than it got. {advice}"), fitted=fitted)
    if table.is_plain and weighs_otherwise(account):
        return replace(undecided(recording, OTHER_WEIGHTS), fitted=fitted)
    is_explained = bool(rest) or (account.is_complete and (bool(deviations) or table.decimals is not None))
    # Unless α is stated, what looks wrong may be right for settings that were not found.
    if not has_stated(stated, "alpha") and table.decimals is None:
        is_sure = not recording.header.q_is_summed and is_explained and _is_beyond_doubt(account, deviations)
        if not is_sure:
            return verdict_without_account(recording, as_recorded)
    findings = [] if table.decimals is None else [rounded(table.decimals, mismatch["row"])]
    if deviations or not findings:
        findings.append(_wrong_update(mismatch, wrong, judged, deviations, learner, is_log=bool(recording.header.log)))
    summary = f"{_how_many_differ(wrong, judged)} from {title}."
    return Diagnosis("faulty", summary, wrong, findings, fitted, learner, mismatch, deviations, is_explained, judged)


def _never_looks_ahead(account: Account, stated: Learner | None) -> bool:
    """Whether γ was found to be 0, though nobody said so and the agent goes from state to state."""
    readings, is_stated = account.readings, has_stated(stated, "gamma")
    return not account.meant.rule.gamma and not is_stated and bool((~readings.terminated & ~readings.stays).any())


def _how_many_differ(wrong: Bools, judged: Bools) -> str:
    count = np.count_nonzero(wrong)
    among = f"its {len(wrong):,} updates"
    if not judged.all():
        among = f"the {np.count_nonzero(judged):,} updates that were judged"
    return f"{count:,} of {among} {'differs' if count == 1 else 'differ'}"


def verdict_with_replay(own: Diagnosis, replayed: Replayed, mismatch: Mismatch, learner: Learner) -> Diagnosis:
    """Join a log's replay, which finds the first wrong row, with `own`, which finds the cause and the later ones."""
    wrong, row = own.wrong.copy(), mismatch["row"]
    wrong[:row], wrong[row - 1 : row] = False, True
    findings = [each for each in own.findings if each["code"] != "wrong-update"]
    is_explained = own.is_explained or (bool(findings) and not own.wrong.any())
    deviations, fitted = own.deviations, own.fitted if own.findings else None
    if replayed.cause and not is_explained:
        deviations, fitted = [], None
    if deviations or not is_explained:
        judged = np.ones_like(wrong) if own.judged is None else own.judged | wrong
        judged[:row] = True
        finding = _wrong_update(mismatch, wrong, judged, deviations, learner, is_log=True)
        cause = replayed.cause or (_MAY_HIDE_UPDATES if np.count_nonzero(wrong) > 1 else "")
        findings.append(finding if deviations else finding | {"text": f"{finding['text']} {cause}".strip()})
    is_explained |= bool(replayed.cause)
    return Diagnosis("faulty", replayed.summary, wrong, findings, fitted, learner, mismatch, deviations, is_explained)


def rounded(decimals: int, step: int) -> Finding:
    """Return the finding for a table that keeps only so many decimals."""
    if decimals:
        title = f"Q is rounded to {counted(decimals, 'decimal')}"
        text = "Each new entry is rounded before it is stored, so small updates are lost. Round only what you print."
    else:
        title = "Q holds only whole numbers"
        text = (
            "Each update loses its fraction, so small ones are lost altogether. An integer array does that, as made by "
            "`np.full(shape, 0)` or `dtype=int`. Make the table with `np.zeros(shape)`."
        )
    return Finding(code="q-rounded", title=title, text=text, fault=True, step=step)


def _is_beyond_doubt(account: Account, deviations: list[Deviation]) -> bool:
    """Whether the deviations are usual slips, and enough updates show the rule clearly."""
    moved = account.readings.only(np.flatnonzero(account.readings.has_moved)[:10_000])
    clear = np.count_nonzero((account.fit or account.meant).rule.moves(moved).shows_step_size)
    return bool(clear >= _LEAST_CLEAR_UPDATES) and all(each.is_known_slip for each in deviations)


def mismatch_in_words(mismatch: Mismatch, learner: Learner, *, is_log: bool) -> str:
    row, column, found = mismatch["row"], mismatch["column"], mismatch["found"]
    where = f"In row {row:,}, {column}" if is_log else f"At step {row:,}, {_RESULTS[column]}"
    value = "not a finite number" if found is None else significant(found, 10)
    return f"{where} is {value}, where {learner.traits.title} gives {significant(mismatch['expected'], 10)}."


def _wrong_update(
    mismatch: Mismatch, wrong: Bools, judged: Bools, deviations: list[Deviation], learner: Learner, *, is_log: bool
) -> Finding:
    name, text = learner.traits.title, mismatch_in_words(mismatch, learner, is_log=is_log)
    if np.count_nonzero(wrong) > 1:
        text += f" In all, {_how_many_differ(wrong, judged)}."
    # The first deviation's title is the finding's.
    text += "".join(
        f" {each.title}. {each.advice}" if place else f" {each.advice}" for place, each in enumerate(deviations)
    )
    title = deviations[0].title if deviations else f"Its updates differ from {name}"
    return Finding(code="wrong-update", title=title, text=text, fault=True, step=mismatch["row"])


def _fitted(account: Account, deviations: list[Deviation], table: Interpretation) -> FittedRule | None:
    if not (account.fit and account.readings.has_moved.any()) or (
        account.wrong.any() and not account.has_enough_updates
    ):
        return None
    sentences = [rules_in_words(account.fit.rule, account.fit_for_rho)]
    if left := np.count_nonzero(account.fit.differs):
        sentences.append(f"That accounts for all but {left:,} of its updates.")
    sentences += [f"{each.title}." for each in deviations if not each.title.startswith("ρ moves")]  # Said already.
    if table.decimals is not None:
        sentences.append(f"{rounded(table.decimals, 1)['title']}.")
    elif account.is_complete and not (deviations or account.wrong.any()):
        sentences.append(f"That is {account.learner.traits.title}.")
    return FittedRule(text=" ".join(sentences), terms=account.fit.rule.terms)


def _with_reference(account: Account, recording: Recording) -> Learner:
    """The account's learner. If that is RVI Q with one entry as its reference, it names that entry."""
    if account.learner.algorithm != "rvi-q" or not account.fit_for_rho or account.fit_for_rho.gate != "one-entry":
        return account.learner
    step = recording.steps[np.nanargmax(np.abs(account.readings.rho_after - account.readings.rho))]
    entry = ReferenceEntry(state=recording.states[step["state"]], action=recording.actions[step["action"]])
    return account.learner.model_copy(update={"reference": entry})
