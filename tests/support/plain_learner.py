"""docs/algorithms.md in plain Python. It is told what was drawn, and works out everything else."""

import math
from collections import Counter
from statistics import fmean

DEFAULT_COUNT = {"alpha": "visit", "beta": "step", "epsilon": "step", "temperature": "step"}


class PlainLearner:
    def __init__(self, spec, settings):
        self.settings, self.visits, self.q, self.traces = settings, Counter(), {}, {}
        self.steps = self.episodes = 0
        self.time_scale = settings.get("time_scale", 1) if settings["clock"] == "time" else 1
        self.measures = self.time_scale == "auto"
        for each in spec["rows"]:
            self.q.setdefault(each["state"], {})[each["action"]] = settings["initial_q"]
        self.two_tables = [{state: dict(values) for state, values in self.q.items()} for _ in range(2)]
        self.rho = settings.get("initial_rho")
        if "reference" in settings:
            self.rho = 0 if self.measures else self.reference() / self.time_scale

    def value(self, state):
        return max(self.q[state].values())

    def reference(self):
        reference, entries = self.settings["reference"], [q for values in self.q.values() for q in values.values()]
        if isinstance(reference, dict):
            return self.q[reference["state"]][reference["action"]]
        return fmean(entries) if reference == "mean" else max(entries)

    def scheduled(self, name, visits, steps=None, episodes=None):
        schedule = self.settings[name]
        if not isinstance(schedule, dict):
            return schedule
        steps, episodes = self.steps if steps is None else steps, self.episodes if episodes is None else episodes
        n = {"step": steps, "episode": episodes, "visit": visits}[schedule.get("per", DEFAULT_COUNT[name])]
        if "half_at" in schedule:
            return schedule["start"] * schedule["half_at"] / (schedule["half_at"] + n)
        if "over" in schedule:
            return schedule["start"] + (schedule["end"] - schedule["start"]) * min(n / schedule["over"], 1)
        return max(schedule["start"] * schedule["factor"] ** n, schedule.get("end", 0))

    def probabilities(self, state, visits, steps, episodes):
        """Of each action in `state`, after these visits, steps and episodes."""
        q, tries = self.q[state], {action: visits[state, action] for action in self.q[state]}
        counts = (sum(tries.values()), steps, episodes)
        match self.settings.get("exploration"):
            case "softmax":
                temperature = self.scheduled("temperature", *counts)
                return shares({a: math.exp((q[a] - self.value(state)) / temperature) for a in q})
            case "ucb" if 0 in tries.values():
                return shares({a: tries[a] == 0 for a in q})
            case "ucb":
                bounds = {a: q[a] + self.settings["bonus"] * math.sqrt(math.log(counts[0]) / tries[a]) for a in q}
                return shares({a: bounds[a] == max(bounds.values()) for a in q})
        epsilon, greedy = self.scheduled("epsilon", *counts), shares({a: q[a] == self.value(state) for a in q})
        return {a: epsilon / len(q) + (1 - epsilon) * greedy[a] for a in q}

    def next_probabilities(self, seen):
        taken = Counter({(seen["state"], seen["action"]): seen["choice"] != "planned"})
        return self.probabilities(onward(seen), self.visits + taken, self.steps + 1, self.episodes + seen["terminated"])

    def next_value(self, seen, next_action, picked):
        state = onward(seen)
        if seen["terminated"] and "terminal_value" in self.settings:
            return self.settings["terminal_value"]
        match self.settings["algorithm"]:
            case "sarsa" | "differential-sarsa":
                return self.q[state][next_action]
            case "expected-sarsa":
                return sum(share * self.q[state][a] for a, share in self.next_probabilities(seen).items())
            case "double-q":
                own = self.two_tables[picked][state]
                assert own[next_action] == max(own.values())
                return self.two_tables[1 - picked][state][next_action]
        return self.value(state)

    def update(self, seen, next_action, picked=0):
        """Learn from a real or a planned transition, and return the numbers of the update."""
        settings, rho = self.settings, self.rho
        s, a, r = seen["state"], seen["action"], seen["reward"]
        tau = seen["duration"] if settings["clock"] == "time" else 1
        discount, v = settings.get("gamma", 1) ** tau, self.next_value(seen, next_action, picked)
        learning = self.two_tables[picked] if settings["algorithm"] == "double-q" else self.q
        q, was_greedy, alpha = self.q[s][a], self.q[s][a] == self.value(s), self.scheduled("alpha", self.visits[s, a])
        reference = self.reference() if "reference" in settings else None

        delta = r - (rho or 0) * tau + discount * v - learning[s][a]
        learning[s][a] += alpha * delta
        if learning is not self.q:
            self.q[s][a] = fmean(table[s][a] for table in self.two_tables)
        if settings.get("trace_decay") and seen["choice"] != "planned":
            self.spread(seen, delta, discount, was_greedy)
        expected = {"next_value": v, "delta": delta, "alpha": alpha, "q_before": q, "q_after": self.q[s][a]}

        if "beta" in settings or "eta" in settings:
            beta = settings["eta"] * alpha if "eta" in settings else self.scheduled("beta", self.visits[s, a])
            scale = self.time_scale
            if self.measures:
                scale = tau if scale == "auto" else (1 - beta) * scale + beta * tau
            beta /= scale
            gates = {"after": self.q[s][a] == self.value(s), "before": was_greedy, "none": True}
            errors = {
                "reused": delta,
                "recomputed": r - rho * tau + self.value(onward(seen)) - self.value(s),
                "recomputed-own": r - rho * tau + v - self.value(s),
                "reward": r - rho * tau,
            }
            if is_open := gates[settings.get("gate", "none")]:
                self.time_scale = scale
                self.rho += beta * errors[settings.get("rho_error", "reused")]
            return expected | {"beta": beta, "rho_updated": is_open, "rho_before": rho, "rho_after": self.rho}
        if "reference" in settings:
            if self.measures:
                weight = alpha / sum(map(len, self.q.values()))
                self.time_scale = tau if self.time_scale == "auto" else (1 - weight) * self.time_scale + weight * tau
                self.rho += (self.reference() - reference) / self.time_scale
            else:
                self.rho = self.reference() / self.time_scale
            return expected | {"beta": None, "rho_before": rho, "rho_after": self.rho}
        return expected | dict.fromkeys(("beta", "rho_updated", "rho_before", "rho_after"))

    def spread(self, seen, delta, discount, was_greedy):
        own = seen["state"], seen["action"]
        if not was_greedy and "sarsa" not in self.settings["algorithm"]:
            self.traces = {}
        self.traces[own] = 1
        for (s, a), trace in self.traces.items():
            if (s, a) != own:
                self.q[s][a] += self.scheduled("alpha", self.visits[s, a]) * delta * trace
        faded = {pair: trace * (discount * self.settings["trace_decay"]) for pair, trace in self.traces.items()}
        self.traces = {pair: trace for pair, trace in faded.items() if trace >= 1e-6}
        if seen["truncated"] or (seen["terminated"] and self.rho is None):
            self.traces = {}

    def count_visit(self, seen):
        self.visits[seen["state"], seen["action"]] += 1

    def count_step(self, seen):
        self.steps += 1
        self.episodes += seen["terminated"] or seen["truncated"]


def onward(seen):
    return seen["restart_state"] if seen["terminated"] else seen["next_state"]


def shares(weights):
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}
