"""`inspect` as a page: for each kernel its loops, and its control flow beside its listing."""

from collections.abc import Iterator, Sequence

from sasspatch.binary.cubin import WORD_BYTES
from sasspatch.flow.program import Program
from sasspatch.hazards.banks import bank_reads, is_conflict
from sasspatch.hazards.loop_summary import LoopSummary, is_spill
from sasspatch.hazards.schedule import Schedule
from sasspatch.jobs.inspect import InspectResult, KernelInfo
from sasspatch.report import kernel_facts as facts
from sasspatch.report.code_profile import HeatMarks, profile_title
from sasspatch.report.distinct_names import distinct_names
from sasspatch.report.flow_graph import flow_graph, loop_classes
from sasspatch.report.markup import html_text
from sasspatch.report.page import page
from sasspatch.report.terminal import plural
from sasspatch.sass.disassemble import Listing
from sasspatch.sass.instruction import SassInstruction
from sasspatch.sass.labels import label_in

_NAME_WIDTH = 110
_LOOP_COLUMNS = (
    "loop",
    "instructions",
    "issue cycles",
    "waits",
    "live registers",
    "spills",
    "bank conflicts",
    "source",
    "mix",
)
_LEGEND = (
    '<p class="quiet">Click a block, a loop or a branch target to go there. Darker blocks lie in '
    'more loops. <span class="repeat">Orange</span> arrows repeat a loop, and dashed ones call a '
    "function. A loop's figures leave out the loops inside it.</p>"
)


def inspection_html(result: InspectResult) -> str:
    return page(result.input, _sections(result), style="inspect.css")


def _sections(result: InspectResult) -> Iterator[str]:
    names = distinct_names([kernel.name for kernel in result.kernels], _NAME_WIDTH)
    yield _LEGEND
    if len(result.kernels) != 1:
        yield f'<p>{plural(len(result.kernels), "kernel")}</p><ul class="index">'
        for number, kernel in enumerate(result.kernels):
            link = f'<a href="#k{number}">{html_text(names[kernel.name])}</a>'
            yield f"<li>{link} {kernel.arch}, {plural(kernel.instructions, 'instruction')}</li>"
        yield "</ul>"
    for number, kernel in enumerate(result.kernels):
        yield f'<section><h2 id="k{number}">{html_text(names[kernel.name])}</h2>'
        yield from (f'<p class="quiet">{html_text(fact)}</p>' for fact in _facts(kernel, names))
        if kernel.listing is None:
            yield "<p>nvdisasm could not read this kernel.</p></section>"
            continue
        program = Program(kernel.listing)
        yield from _loop_table(kernel.loops or (), f"k{number}")
        yield '<div class="code"><nav class="graph" aria-label="Control flow">'
        yield from flow_graph(program, f"k{number}")
        yield '</nav><div class="listing">'
        yield from _listing(program, f"k{number}", kernel)
        yield "</div></div></section>"


def _facts(kernel: KernelInfo, names: dict[str, str]) -> Iterator[str]:
    if names[kernel.name] != kernel.demangled:
        yield kernel.demangled
    yield facts.build_text(kernel) + f", in {kernel.image}" * bool(kernel.image)
    yield f"{facts.resources_text(kernel)}, {facts.spills_text(kernel) or 'no spills'}"
    yield facts.occupancy_text(kernel.occupancy) if kernel.occupancy else "a device function"
    if kernel.profile:
        yield profile_title(kernel.profile)


def _loop_table(loops: Sequence[LoopSummary], anchor: str) -> Iterator[str]:
    if not (loops := [loop for loop in loops if not loop.is_spin_wait]):
        return
    yield f'<table class="loops"><tr>{"".join(f"<th>{x}</th>" for x in _LOOP_COLUMNS)}</tr>'
    for loop in loops:
        indent = "&emsp;" * (loop.depth - 1)
        cells = (
            f'{indent}<a href="#{anchor}-{loop.address:x}">{loop.address:#x}</a>',
            loop.instructions,
            loop.issue_cycles,
            loop.waits,
            loop.live_registers,
            loop.spill_stores + loop.spill_loads,
            loop.bank_conflicts,
            html_text(facts.loop_source_text(loop)),
            html_text(facts.mix_text(loop.mix)),
        )
        yield f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
    yield "</table>"


def _listing(program: Program, anchor: str, kernel: KernelInfo) -> Iterator[str]:
    heat, spills = HeatMarks(kernel.profile), kernel.annotated_spills
    listing, flow = program.listing, program.flow
    labels = listing.labels_by_address()
    conflicts = [is_conflict(*reads) for reads in bank_reads(Schedule(program))]
    reached = flow.reachable(0, through_calls=True) if flow.blocks else set()
    source = None
    for number, (block, shade) in enumerate(zip(flow.blocks, loop_classes(program), strict=True)):
        kind = shade if number in reached else "unreached"
        yield f'<div class="block {kind}" id="{anchor}-{block.start * WORD_BYTES:x}">'
        for index in block.indices:
            x = listing.instructions[index]
            if names := labels.get(x.address):
                # A convergence barrier may name a place within a block.
                place = f' id="{anchor}-{x.address:x}"' * (index > block.start)
                yield f'<div class="label"{place}>{html_text(": ".join(names))}:</div>'
            if x.source and x.source != source:
                source = x.source
                path = html_text(str(source))
                yield f'<div class="source" title="{path}">{html_text(source.short)}</div>'
            notes = ["spill"] * is_spill(x, spills) + ["bank conflict"] * conflicts[index]
            yield _line(x, _linked_text(x, listing, anchor), notes, heat)
        yield "</div>"


def _line(x: SassInstruction, text: str, notes: Sequence[str], heat: HeatMarks) -> str:
    marks = "".join(f" <mark>{note}</mark>" for note in notes)
    place = f"<span>{x.address:04x} {x.control}</span>"
    return f'<div class="line">{heat.before(x)}{place} {text}{marks}{heat.after(x)}</div>'


def _linked_text(x: SassInstruction, listing: Listing, anchor: str) -> str:
    label = label_in(x.text)
    if label is None or label not in listing.labels:
        return html_text(x.text)
    before, _, after = x.text.partition(f"`({label})")
    link = f'<a href="#{anchor}-{listing.labels[label]:x}">{html_text(label)}</a>'
    return f"{html_text(before)}`({link}){html_text(after)}"
