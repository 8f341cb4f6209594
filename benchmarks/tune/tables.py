"""What `figures` has saved, as Markdown."""

import json
from statistics import geometric_mean

from sasspatch.tune.levers.table import LEVERS

_ENDS = ("ratio", "low", "high")
_PAYS = 1.001  # the low end of what a winner loses without a lever


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def header(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def _interval(speedup):
    return "{ratio:.3f} [{low:.3f}, {high:.3f}]".format(**speedup)


def _gain(found):
    if not found or "error" in found:
        return "failed" if found else "-"
    measured = _interval(found["speedup"]) if found["speedup"] else ""
    exact = f", within {found['tolerance']:.2g}" if found.get("tolerance") else ""
    return measured + exact if found["gained"] else f"none {measured}".strip()


def _pace(found):
    return round(found["candidates"] / found["search_seconds"]) if "cases" in found else "-"


def _gemm(known, prefix):
    """Over the four shapes, of which a kernel that did not gain counts as 1."""
    speeds = []
    for name, shapes in (("gemm_256x128", 3), ("gemm_128x192", 1)):
        if "cases" not in (found := known.get(prefix + name, {})):
            return "-"
        own = [case["speed"]["speedup"] for case in found["cases"]]
        speeds += own if found["gained"] else [dict.fromkeys(_ENDS, 1)] * shapes
    return _interval({end: geometric_mean(each[end] for each in speeds) for end in _ENDS})


def show(results):
    """Prints the results of `card` again."""
    known = json.loads(results.read_text())
    searches = {k: v for k, v in known.items() if "cases" in v and not k.startswith("release ")}
    print(f"\nOn {known['card']}.")
    titles = "gain", "a8b4188", "candidates a second", "a8b4188", "kernel's share of the time"
    header("kernel", "µs", "seconds", *titles, "profile", "wrong, crashed")
    for name, found in searches.items():
        old = known.get(f"release {name}", {})
        time = round(found["cases"][0]["speed"]["original_us"]) if found["cases"] else "-"
        figures = _gain(found), _gain(old), _pace(found), _pace(old), f"{found['gpu_busy']:.0%}"
        faults = f"{found['wrong_results']}, {found['crashes']}"
        row(name, time, found["budget"], *figures, found["profile_method"], faults)
    row("the GEMM's four shapes", "", "", _gemm(known, ""), _gemm(known, "release "), *[""] * 5)
    header("lever", "tried", "kept", "CPU seconds", "pays on", "verdict")
    for lever in LEVERS:
        own = {name: x["levers"][lever] for name, x in searches.items() if lever in x["levers"]}
        totals = (
            round(sum(x[key] for x in own.values())) for key in ("tried", "kept", "cpu_seconds")
        )
        worth = {
            name: x["worth"] for name, x in own.items() if x["worth"] and searches[name]["gained"]
        }
        pays = [f"{name} {x['ratio']:.3f}" for name, x in worth.items() if x["low"] > _PAYS]
        row(lever, *totals, ", ".join(pays), "keep" if pays else "drop" if own else "not tried")
    for name, found in known.items():
        if name != "card" and "cases" not in found:
            print(f"\n{name}:", *(f"- {key}: {value}" for key, value in found.items()), sep="\n")
        elif name != "card":
            for note in filter(None, [*found["warnings"], found.get("not_sampled_because")]):
                print(f"\n{name}: {note}")
