"""The models' equations in plain Python with 50 digits, sharing no code with the package."""

from collections import defaultdict
from decimal import Decimal, getcontext

getcontext().prec = 50
FLOOR = Decimal("1e-15")


def _sigmoid(x):
    return 1 / (1 + (-x).exp())


def _known(trials):
    for row in trials.itertuples():
        if row.action in ("go", "nogo"):
            yield row.cue, row.valence, row.action, None if row.outcome != row.outcome else int(row.outcome)


def reinforcement(p, trials):
    q, v, total = defaultdict(Decimal), defaultdict(Decimal), 0
    if "sensitivity_ratio" in p:
        p = p | {"sensitivity_avoid": p["sensitivity_win"] * p["sensitivity_ratio"]}
    for s, valence, a, r in _known(trials):
        d = q[s, "go"] - q[s, "nogo"] + p.get("go_bias", 0) + p.get("pavlovian_bias", 0) * v[s]
        total += ((1 - p["lapse"]) * _sigmoid(d if a == "go" else -d) + p["lapse"] / 2).ln()
        if r is not None:
            rate, size = (
                p.get(f"{name}_{valence}", p.get(name)) for name in ("learning_rate", "sensitivity")
            )
            for key in q:
                q[key] *= 1 if key == (s, a) else 1 - p.get("forgetting", 0)
            q[s, a] += rate * (size * r - q[s, a])
            v[s] += rate * (size * r - v[s])
    return total


def bayesian(p, trials):
    q, n_q = defaultdict(lambda: p["instrumental_mean"]), defaultdict(lambda: p["instrumental_confidence"])
    v, n_v = defaultdict(lambda: p["pavlovian_mean"]), defaultdict(lambda: p["pavlovian_confidence"])
    total = log_odds = Decimal(0)
    for s, _, a, r in _known(trials):
        w = p.get("pavlovian_weight") or _sigmoid(log_odds)
        d = p["inverse_temperature"] * ((1 - w) * (q[s, "go"] - q[s, "nogo"]) + w * v[s])
        total += _sigmoid(d if a == "go" else -d).ln()
        if r is not None:
            by_cue, by_action = (max(abs(x) if r else 1 - abs(x), FLOOR) for x in (v[s], q[s, a]))
            log_odds += (by_cue / by_action).ln()
            n_v[s] += 1
            n_q[s, a] += 1
            v[s] += (r - v[s]) / n_v[s]
            q[s, a] += (r - q[s, a]) / n_q[s, a]
    return total


def log_likelihood(parameters, trials):
    family = bayesian if "inverse_temperature" in parameters else reinforcement
    return float(family({name: Decimal(value) for name, value in parameters.items()}, trials))
