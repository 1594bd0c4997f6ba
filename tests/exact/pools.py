"""Pools for the tests of limit rules, service figures, sensitivity and shipping."""

FIELDS = ("arrival_rate", "service_rate", "payoff", "holding_cost", "rejection_cost")


def pool(servers, waiting, *classes, names=("Gold", "Silver", "Bronze", "Tin")):
    numbers = (dict(zip(FIELDS, each, strict=False)) for each in classes)
    listed = [{"name": name, **each} for name, each in zip(names, numbers, strict=False)]
    return {"kind": "pool", "servers": servers, "waiting": waiting, "classes": listed}


CLASSES = ((1, 1, 30, 4, 10), (3, 2, 8, 2), (2, 0.5, 12, 1))
TIERS = pool(4, 2, *CLASSES)
