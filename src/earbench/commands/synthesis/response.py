"""`earbench response`: an effect's gain, phase, distortion and noise, and what breaks it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial

from earbench.commands.shared.gates import check_requirements, read_requirements
from earbench.commands.shared.options import takes_options
from earbench.commands.synthesis.models import ModelOptions
from earbench.core.details.summary import Column, declare
from earbench.core.details.synthesis import Response
from earbench.core.measurements import Measurement, Where
from earbench.core.metrics import Metric
from earbench.errors import EarbenchError
from earbench.runs import Run, RunStore, new_run
from earbench.runs.store import usable_home
from earbench.support.progress import Progress
from earbench.support.secrets.variables import Settings
from earbench.synth.models.synthesizer import Model, require_block_size
from earbench.synth.response.stress import SAME_DB, Rig
from earbench.synth.response.tones import Analyser, Tone
from earbench.synth.sound import HIGHEST_RATE, LOWEST_RATE
from earbench.tools.python.hosted_models import trial_counter

# Each of these is a field of `Tone`.
_BY_FREQUENCY = (
    Metric(
        "gain_db",
        "gain (dB)",
        "dB",
        description="The gain of the sine at each `frequency`. Where the sine is not 15 dB "
        "above the noise around it, the other figures of that frequency are null.",
    ),
    Metric(
        "phase_deg",
        "phase (°)",
        "degrees",
        description="The phase of the sine at each `frequency`. It lies within ±180°, and "
        "includes any delay.",
    ),
    Metric(
        "group_delay_ms",
        "group delay (ms)",
        "ms",
        description="The group delay at each `frequency`, from two more sines that lie 0.1% "
        "or 0.1 Hz to either side.",
    ),
    Metric(
        "thd_percent",
        "THD (%)",
        "%",
        "lower",
        description="Total harmonic distortion at each `frequency`: the harmonics below half "
        "the sample rate, up to the 200th, relative to the sine. It is null if no "
        "harmonic fits below half the rate.",
    ),
    Metric(
        "aliasing_db",
        "aliasing (dB)",
        "dB",
        "lower",
        description="The harmonics that fold back, relative to the sine, at each `frequency`. "
        "-200 stands for none.",
    ),
    Metric(
        "noise_db",
        "noise (dB)",
        "dB",
        "lower",
        description="All that is neither the sine nor a harmonic, relative to the sine, at "
        "each `frequency`.",
    ),
)
_THD = Metric(
    "thd_1khz_percent",
    "THD at 1 kHz (%)",
    "%",
    "lower",
    is_headline=True,
    description="`thd_percent` at 1 kHz.",
)
_GAIN = Metric("gain_1khz_db", "gain at 1 kHz (dB)", "dB", description="`gain_db` at 1 kHz.")
_IDLE = Metric(
    "noise_dbfs",
    "noise in silence (dBFS)",
    "dBFS",
    "lower",
    description="The RMS of the output for silence, without its constant offset.",
)
_DELAY = Metric(
    "delay_samples",
    "delay (samples)",
    "samples",
    description="The delay of pink noise, if the effect keeps its waveform.",
)
_BLOCKS = Metric(
    "block_size_difference_db",
    "difference between block sizes (dB)",
    "dB",
    "lower",
    description="By how much blocks of 64, 441 or 2,048 samples change the output. It is "
    "null for a program, and for a model with a fixed block size.",
)
_DEPENDS = Metric(
    "depends_on_block_size",
    "depends on the block size",
    None,
    "lower",
    description="1 if `block_size_difference_db` is over -80 dB, and otherwise 0.",
)
_NAN = {
    Metric(
        "nan_on_silence",
        "NaN on silence",
        None,
        "lower",
        description="1 if silence before or after a sound gives NaN or infinity.",
    ): "silence",
    Metric(
        "nan_on_step",
        "NaN on a step",
        None,
        "lower",
        description="1 if a full-scale step gives NaN or infinity.",
    ): "a full-scale step",
    Metric(
        "nan_on_rate_change",
        "NaN at another rate",
        None,
        "lower",
        description="1 if a change to 8, 22.05, 96 or 192 kHz gives NaN or infinity. It is "
        "null for a model with a fixed rate.",
    ): "a change of rate",
}
_METRICS = (_THD, _GAIN, _IDLE, _DELAY, _BLOCKS, _DEPENDS, *_NAN, *_BY_FREQUENCY)
# The most audio between two signs of life.
_LONGEST_STEP_S = 45


@dataclass(frozen=True, kw_only=True)
class ResponseOptions(ModelOptions):
    """The arguments of `run_response`.

    Attributes:
        level_db: The peak of the sines, relative to full scale.
        require: Measurements that must hold, such as "thd_percent<0.1".
    """

    level_db: float = -18
    require: Collection[str] = ()


@dataclass(frozen=True)
class _Measured:
    """What the model's process sends back of one channel."""

    tones: dict[float, Tone]
    overall: dict[Metric, float | None]
    warnings: list[str]


@takes_options(ResponseOptions)
def run_response(options: ResponseOptions) -> Run:
    """Play a sine at each third octave to an effect, and return the saved run.

    >>> run = run_response("model.py:delay", sample_rate=8000)
    >>> next(x.value for x in run.measurements if x.metric == "thd_percent")
    0.0
    """
    if not -140 <= options.level_db <= 24:
        raise EarbenchError(f"--level-db {options.level_db:g}: give -140 to 24.")
    require_block_size(options.block_size)
    gates = read_requirements(options.require, [metric.name for metric in _METRICS])
    usable_home()
    with options.hosted() as host:
        rate = options.working_rate(host)
        if not LOWEST_RATE <= rate <= HIGHEST_RATE:
            raise EarbenchError(f"The sample rate must be {LOWEST_RATE:,} to {HIGHEST_RATE:,}.")
        method = {
            "level_db": options.level_db,
            "sample_rate": rate,
            "block_size": options.block_size,
        }
        settings = method | {"model": options.shown, "device": options.device, "seed": options.seed}
        settings |= {"config": Settings.of(options.config or {}).shown, "rules": {"": method}}
        run = new_run("response", options.subject, settings, options.command)
        # A program is started from this process, which can then count for itself.
        progress = options.progress if options.is_program else None
        measure = partial(
            _measure, rate, options.level_db, options.block_size, options.seed, progress
        )
        channels = host.apply(measure, _LONGEST_STEP_S, options.progress)
    columns = [Column.of(metric, _THD.name) for metric in (_GAIN, _THD, _IDLE, _DELAY)]
    for number, measured in enumerate(channels, 1):
        suffix = f" (channel {number})" if len(channels) > 1 else ""
        where, notes = {"tool": options.name + suffix}, list(_findings(measured))
        run.add(_measurements(measured, where))
        run.add([Response(rate, options.level_db).at(where)])
        run.add([declare(_METRICS, where, columns=columns, notes=notes, sampled=None)])
    run.warnings += dict.fromkeys(x for measured in channels for x in measured.warnings)
    check_requirements(gates, run)
    RunStore().save(run)
    return run


def _measure(
    rate: int,
    level_db: float,
    block_size: int | None,
    seed: int,
    progress: Progress | None,
    model: Model,
) -> list[_Measured]:
    """Measure each channel of the output, or only the first if all are the same."""
    rig, count = Rig(model, rate, block_size, seed), progress or trial_counter()
    first = _measure_channel(model, rig, rate, level_db, count)
    others = (Rig(model, rate, block_size, seed, channel) for channel in range(1, rig.channels))
    return [first, *(_measure_channel(model, x, rate, level_db, count) for x in others)]


def _measure_channel(
    model: Model, rig: Rig, rate: int, level_db: float, count: Progress
) -> _Measured:
    peak = 10 ** (level_db / 20)
    analyser = Analyser(rig.play, rate, level_db, rig.rough_delay(peak))
    frequencies, tones = analyser.frequencies, {}
    for frequency in frequencies:
        tones[frequency] = analyser.measure(frequency)
        count(len(tones), len(frequencies))
    difference = rig.block_size_difference_db(peak)
    overall = {
        _THD: tones[1000].thd_percent,
        _GAIN: tones[1000].gain_db,
        _IDLE: rig.idle_noise_dbfs(),
        _DELAY: rig.delay(peak),
        _BLOCKS: difference,
        _DEPENDS: None if difference is None else int(difference > SAME_DB),
    }
    finite = (
        rig.is_finite_on_silence(peak),
        rig.is_finite_on_step(),
        rig.is_finite_at_other_rates(peak),
    )
    overall |= {x: None if y is None else int(not y) for x, y in zip(_NAN, finite, strict=True)}
    warnings = [*model.warnings, *rig.warnings]
    if broken := [x for x, tone in tones.items() if tone.gain_db is None]:
        warnings.append(f"The output is NaN or infinite for the sines at {_hertz(broken)}.")
    if unsteady := [x for x, tone in tones.items() if not tone.is_steady]:
        warnings.append(
            f"The output never settles at {_hertz(unsteady)}, so the figures there describe one "
            "moment of an effect that varies with time."
        )
    return _Measured(tones, overall, warnings)


def _hertz(frequencies: list[float]) -> str:
    if len(frequencies) > 4:
        return f"{len(frequencies)} frequencies from {frequencies[0]:g} to {frequencies[-1]:g} Hz"
    return f"{', '.join(f'{x:g}' for x in frequencies)} Hz"


def _measurements(measured: _Measured, where: Where) -> Iterator[Measurement]:
    yield from (metric.measured(value, where) for metric, value in measured.overall.items())
    for frequency, tone in measured.tones.items():
        place = {**where, "frequency": frequency}
        yield from (x.measured(getattr(tone, x.name), place) for x in _BY_FREQUENCY)


def _findings(measured: _Measured) -> Iterator[str]:
    found = measured.overall
    if found[_DEPENDS] is None:
        yield "Block sizes were not compared, as it takes whole files or blocks of one size."
    elif found[_DEPENDS]:
        yield f"The output depends on the block size: it differs by {found[_BLOCKS]:.1f} dB."
    else:
        yield "The output does not depend on the block size."
    for outcome, start in (
        (1, "The output is NaN or infinite after"),
        (0, "There is no NaN after"),
    ):
        if signals := [text for metric, text in _NAN.items() if found[metric] == outcome]:
            yield f"{start} {', or '.join(signals)}."
