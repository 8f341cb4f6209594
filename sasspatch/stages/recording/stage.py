"""A recorded launch on the GPU. It opens only if the recorded code gives the recorded results."""

from collections.abc import Sequence
from pathlib import Path

from sasspatch.errors import InputError
from sasspatch.gpu import driver, toolbox
from sasspatch.gpu.arrays import Arrays, DeviceArray, copies
from sasspatch.gpu.geometry import Geometry
from sasspatch.gpu.memory import Buffer
from sasspatch.gpu.module import Launcher, Module, PackedArguments
from sasspatch.gpu.worker import announce
from sasspatch.schema.launch import DTYPES
from sasspatch.schema.recording import RecordedLaunch
from sasspatch.stages.recording.folder import read_cubin
from sasspatch.stages.recording.memory import ReplayMemory
from sasspatch.stages.recording.space import space_for
from sasspatch.stages.recording.staging import Replay
from sasspatch.stages.stage import MAX_DERIVED_TOLERANCE, SELF_ERROR_MARGIN, Stage, StageSpec

_BYTES = "uint8"
_RUNS_FOR_SPREAD = 8
# One order of additions may hold in every replay, and another in the program.
_ROUNDING = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2**-23, "float64": 2**-52}


class Replayed:
    """Some code with the recorded arguments and variables. A call launches, and does not wait."""

    def __init__(
        self,
        module: Module,
        kernel: str,
        launch: RecordedLaunch,
        parameters: PackedArguments,
        memory: ReplayMemory,
    ) -> None:
        self._module, self._parameters, self._memory = module, parameters, memory
        function = self._module.function(kernel)
        for preference, value in launch.preferences.items():
            function.allow(preference, value)
        shape = launch.grid, launch.block, launch.cluster, launch.shared_bytes, launch.cooperative
        self._launcher = Launcher(function, Geometry(*shape))
        self._variables: dict[str, Buffer] = {}
        for name, saved in memory.variables.items():
            own = self._module.variable(name)
            if own is None or own.size != saved.before.size:
                raise InputError(
                    f"the code lacks the recorded variable {name}, or has another size"
                )
            self._variables[name] = own
        self.restore_variables()

    def __call__(self) -> None:
        self._launcher(self._parameters)

    def restore(self) -> None:
        self._memory.restore(everything=False)
        for name in self._variables.keys() & self._memory.outputs.keys():
            self._variables[name].copy_from(self._memory.variables[name].before)

    def restore_variables(self) -> None:
        for name, own in self._variables.items():
            own.copy_from(self._memory.variables[name].before)

    def show_variables(self) -> None:
        for name, own in self._variables.items():
            self._memory.variables[name].live.copy_from(own)

    def unload(self) -> None:
        self._module.unload()


class ReplayStage(Stage):
    has_one_input = True

    def __init__(self, replay: Replay, cubin: Path, *blocks: Path) -> None:
        driver.start()
        space = space_for(replay.spans)  # before anything of ours can take its addresses
        launch = self._launch = replay.launch
        self.title, self.may_waver = f"case {launch.name}", launch.float_atomics is not None
        self._is_other_build, self._tolerance = replay.is_other_build, 0.0
        self._memory = ReplayMemory(launch, {path.stem: path for path in blocks}, space)
        values = [space.with_pointers_moved(bytes.fromhex(each)) for each in launch.parameters]
        self._parameters = PackedArguments(values)
        outputs, expected = self._memory.outputs, self._memory.expected
        self._arrays = {name: self._typed(each.live) for name, each in outputs.items()}
        self._expected = {name: self._typed(buffer) for name, buffer in expected.items()}
        (recorded,) = self.load(read_cubin(cubin))
        try:
            self.is_exact = self._reproduce(recorded)
        except InputError:
            recorded.unload()
            raise
        recorded.unload()

    def _typed(self, buffer: Buffer) -> DeviceArray:
        """Memory has no types. Only atomics tell of one, and only they need it."""
        dtype: str = self._launch.float_atomics or _BYTES
        if buffer.address % DTYPES[dtype] or buffer.size % DTYPES[dtype]:
            dtype = _BYTES
        return DeviceArray(buffer, dtype, (buffer.size // DTYPES[dtype],))

    def _reproduce(self, recorded: Replayed) -> bool:
        """Whether it did so bit for bit."""
        first = copies(self.run(recorded, "replaying"))
        if place := self.stray_write():
            raise self._not_reproduced(f"it also writes {place}")
        differing = toolbox.unequal(self._expected, first)
        if not (dtype := self._launch.float_atomics):
            again = toolbox.unequal(self._expected, self.run(recorded, "replaying"))
            if differing or again:
                raise self._differs_in((differing or again)[0], first)
            return True
        spreads = dict.fromkeys(first, 0.0)
        for _ in range(_RUNS_FOR_SPREAD):
            for name, values in self.run(recorded, "replaying").items():
                spreads[name] = max(spreads[name], _error(first[name], values))
        for name in first:
            spread = max(spreads[name], _ROUNDING[dtype])
            limit = min(SELF_ERROR_MARGIN * spread, MAX_DERIVED_TOLERANCE)
            error = max(spreads[name], _error(self._expected[name], first[name]))
            if error > limit * (first[name].dtype != _BYTES):
                raise self._differs_in(name, first)
            self._tolerance = max(self._tolerance, limit)
        return not differing and not any(spreads.values())

    def _differs_in(self, name: str, first: Arrays) -> InputError:
        wavers = name in toolbox.unequal(first, self._arrays)
        other = self._arrays[name] if wavers else self._expected[name]
        count, unit = toolbox.differences(first[name], other, None).elements, other.dtype
        extent = f"in {count:,} of its {other.count:,} {'bytes' if unit == _BYTES else 'elements'}"
        return self._not_reproduced(f"the {name} differs{' from run to run' * wavers}, {extent}")

    def _not_reproduced(self, how: str) -> InputError:
        return InputError(f"{self.title}: the replay does not leave what the program did: {how}")

    def load(self, code: bytes, copies: int = 1) -> list[Replayed]:
        return [self.load_kernels(code, [self._launch.kernel])[0] for _ in range(copies)]

    def load_kernels(self, code: bytes, names: Sequence[str]) -> list[Replayed]:
        module, shared = Module(code), (self._launch, self._parameters, self._memory)
        return [Replayed(module, name, *shared) for name in names]

    def reseed(self, seed: int) -> None:
        pass

    def run(self, runnable: Replayed, label: str) -> Arrays:
        self._memory.restore(everything=True)
        runnable.restore_variables()
        announce(label, limited=True)
        runnable()
        driver.synchronize()
        announce("comparing")
        runnable.show_variables()
        # Or bytes that waver once in a while would be given a tolerance, as if they were numbers.
        must_match = label == "original" and not (self.may_waver or self._is_other_build)
        if must_match and (differing := toolbox.unequal(self._expected, self._arrays)):
            raise self._not_reproduced(f"the {differing[0]} differs from run to run")
        return self._arrays

    def require_telling(self) -> None:
        if not self._arrays:
            raise InputError(f"{self.title}: the launch changed no byte, so it proves nothing")

    def is_output(self, name: str) -> bool:
        return self._arrays[name].dtype != _BYTES

    def stray_write(self) -> str | None:
        if (address := self._memory.stray_address()) is None:
            return None
        self._memory.restore(everything=True)  # timing restores only the outputs
        return f"at {address:#x}, which the program's launch left alone"

    def reference(self) -> tuple[Arrays, float] | None:
        return (self._expected, self._tolerance) if self._is_other_build else None


def _error(expected: DeviceArray, actual: DeviceArray) -> float:
    return toolbox.differences(expected, actual, None).largest_relative_error


def replays_exactly(case: StageSpec) -> bool:
    """In the worker. False if within the spread of its atomics. Raises if not even that."""
    announce("preparing")
    stage = case.open()
    assert isinstance(stage, ReplayStage)
    return stage.is_exact
