"""The measurements as Markdown. Every program has a row, whatever became of it."""

import json
from statistics import fmean, geometric_mean, median

from benchmarks.programs.catalogue import PROGRAMS
from benchmarks.programs.counters import UNITS
from sasspatch.optimize.intervals import paired_speedup
from sasspatch.report.names import short_name


def found_in(results, name, what):
    file = results / f"{name}.{what}.json"
    return json.loads(file.read_text()) if file.exists() else None


def markdown(titles, rows):
    yield ""
    yield from (f"| {' | '.join(cells)} |" for cells in (titles, ["---"] * len(titles), *rows))
    yield ""


def interval(found):
    return "{ratio:.3f} [{low:.3f}, {high:.3f}]".format(**found)


def gain_in(key, before, after):
    return interval(vars(paired_speedup(*([run[key] for run in x] for x in (before, after)))))


def outputs(runs):
    plain, patched = (
        {x["hash"] for x in runs if x["is_patched"] == side} for side in (False, True)
    )
    if not all(run["is_finite"] for run in runs):
        return "not finite"
    return "vary by themselves" if len(plain) > 1 else "same" if patched <= plain else "DIFFER"


def why_none(found):
    return "not run" if not found else "failed" if "error" in found else None


def optimize_cells(found):
    if reason := why_none(found):
        return "", reason, "", "", ""
    result, busy = found["result"], f"{found['result']['busy_share']:.0%}"
    if not result["gained"]:
        return busy, "no gain", "", "", ""
    proof = found["runs"][-2 * result["times"]["pairs"] :]
    sides = [[run for run in proof if run["is_patched"] == side] for side in (False, True)]
    walls = (gain_in(key, *sides) for key in ("step_seconds", "run_seconds"))
    return busy, interval(result["times"]["gpu"]["speedup"]), *walls, outputs(found["runs"])


def gains(results):
    def row(name):
        others, chosen = found_in(results, name, "compile"), PROGRAMS[name]
        busy, gpu, step, run, same = optimize_cells(found_in(results, name, "optimize"))
        compiled = others and (
            why_none(others) or gain_in("step_seconds", others["eager"], others["compiled"])
        )
        kind = f"{chosen.field}{', compiled' * chosen.is_compiled}"
        return f"`{name}`", kind, busy, gpu, step, run, same, compiled or ""

    titles = "program", "kind", "busy", "GPU time", "a step", "the whole run", "outputs"
    yield from markdown((*titles, "`torch.compile`, a step"), map(row, PROGRAMS))
    found = (found_in(results, name, "optimize") for name in PROGRAMS)
    if done := [each.get("result", {}) for each in found if each]:
        ratios = [x["times"]["gpu"]["speedup"]["ratio"] if x.get("gained") else 1 for x in done]
        yield (
            f"On {', '.join(sorted({x['card'] for x in done if x}))}, over {len(done)} of "
            f"{len(PROGRAMS)} programs, with no gain or a failure as 1: geometric mean "
            f"{geometric_mean(ratios):.3f}, and {sum(x >= 1.15 for x in ratios)} at 1.15 or more."
        )


def kernels(results):
    """Those that were patched, and the hottest of the programs that gained nothing."""
    patched, held_back = [], []
    for name in PROGRAMS:
        found = found_in(results, name, "optimize") or {}
        counters = found["counters"] if isinstance(found.get("counters"), dict) else {}
        for kernel in found.get("result", {}).get("kernels", ()):
            cells = f"`{name}`", f"`{short_name(kernel['name'], 60)}`", f"{kernel['share']:.0%}"
            if kernel["rules"]:
                patched.append((*cells, interval(kernel["speedup"])))
            if own := counters.get(kernel["name"]):
                held_back.append((*cells, *(f"{float(own[unit]):.0f}%" for unit in UNITS)))
    yield from markdown(("program", "kernel", "share", "gain"), patched)
    yield from markdown(("program", "kernel", "share", *UNITS), held_back)


def replays(results):
    def shares(found):
        wavering = sum(each["share"] for each in found["saved"] if not each["is_exact"])
        skipped = sum(each["share"] for each in found["skipped"])
        return found["exact_share"], wavering, skipped

    found = {name: found_in(results, name, "replay") for name in PROGRAMS}
    done = {name: shares(each) for name, each in found.items() if not why_none(each)}
    rows = (
        (f"`{name}`", str(len(each["saved"])), *(f"{share:.1%}" for share in done[name]))
        if name in done
        else (f"`{name}`", why_none(each), "", "", "")
        for name, each in found.items()
    )
    yield from markdown(("program", "shapes", "exactly", "within their atomics", "skipped"), rows)
    if exact := [each[0] for each in done.values()]:
        yield (
            f"Over {len(exact)} programs: mean {fmean(exact):.1%}, median {median(exact):.1%}, "
            f"and {sum(share >= 0.95 for share in exact)} at 95% or more."
        )


def tables(results):
    for table in (gains, kernels, replays):
        yield from table(results)
    for file in sorted(results.glob("*.json")):
        found = json.loads(file.read_text())
        for failure in (found.get("error"), found.get("counters")):
            if isinstance(failure, str):
                yield f"- {file.stem}: {failure}"
