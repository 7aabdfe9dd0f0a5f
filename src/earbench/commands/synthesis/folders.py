"""Which folders are compared, which files they hold, and which of those belong together."""

import os
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from earbench.audio import AUDIO_SUFFIXES
from earbench.core.events import Floats
from earbench.errors import EarbenchError, some
from earbench.support.folders import files_under, subfolders
from earbench.synth.sets.pairing import SetPair

MOST_NAMED = 20

Files = dict[str, Path]
Warn = Callable[[str], None]


@dataclass(frozen=True)
class Side:
    """A folder, or one file, and what the results call it."""

    name: str
    path: Path

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> "Side":
        """Name a path after its last part."""
        place = Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` would rename a link)
        if not place.exists():
            raise EarbenchError(f"{path}: there is no such folder or file.")
        return cls(place.name or str(place), place)


@dataclass(frozen=True)
class Matrix:
    """For `A-B`: the references of A and of B, and every B model's reconstructions of A."""

    source: Side
    target: Path
    outputs: list[Side]


def distinct_sides(paths: Sequence[str | os.PathLike[str]]) -> list[Side]:
    """Name each path after as much of its end as tells it from the others."""
    places = list(dict.fromkeys(Side.at(path).path for path in paths))
    if not places:
        raise EarbenchError("Give at least one folder of reconstructions.")

    def name(place: Path) -> str:
        depth = 1
        while sum(x.parts[-depth:] == place.parts[-depth:] for x in places) > 1:
            depth += 1
        return str(Path(*place.parts[-depth:]))

    return [Side(name(place), place) for place in places]


def find_matrix(references: Path, reconstructions: Path, spec: str, warn: Warn) -> Matrix:
    """Read `A-B` against the folders, since the names may have hyphens too. `A/B` is certain."""
    for folder in (references, reconstructions):
        if not folder.is_dir():
            raise EarbenchError(f"{folder}: --matrix needs a folder of folders, not a file.")
    mark = "/" if "/" in spec else "-"
    splits = [(spec[:at], spec[at + 1 :]) for at in range(1, len(spec) - 1) if spec[at] == mark]
    if not splits:
        raise EarbenchError(f"--matrix {spec}: give two names, such as --matrix voice-sax.")
    models = subfolders(reconstructions)
    known = [(a, b) for a, b in splits if (references / a).is_dir()]
    if not known:
        raise EarbenchError(
            f"--matrix {spec}: {references} has no folder {some((a for a, _ in splits), 1)}. "
            f"It has {some(x.name for x in subfolders(references)) or 'no folders'}."
        )
    fitting = [(a, b) for a, b in known if any(b in x.name and (x / a).is_dir() for x in models)]
    if not fitting:
        a, b = known[0]
        raise EarbenchError(
            f"--matrix {spec}: nothing matches {reconstructions}/*{b}*/{a}. "
            f"That folder has {some(x.name for x in models) or 'no folders'}."
        )
    if len(fitting) > 1:
        choices = " or ".join(f"--matrix {a}/{b}" for a, b in fitting)
        raise EarbenchError(f"--matrix {spec} can be read in more than one way. Write {choices}.")
    a, b = fitting[0]
    chosen = [model for model in models if b in model.name]
    if lacking := [model.name for model in chosen if not (model / a).is_dir()]:
        warn(f"Left out, since they have no folder {a!r}: {some(lacking, MOST_NAMED)}.")
    outputs = [Side(model.name, model / a) for model in chosen if (model / a).is_dir()]
    return Matrix(Side(a, references / a), references / b, outputs)


def list_files(
    side: Path, others: Iterable[Path] = (), suffixes: Collection[str] = AUDIO_SUFFIXES
) -> Files:
    """Return the files under a folder by relative name, without hidden ones or nested `others`."""
    if not side.is_dir():
        return {side.name: side}
    root = side.resolve()
    places = (path.resolve() for path in others)
    nested = [side / x.relative_to(root) for x in places if root in x.parents]
    found = {
        path.relative_to(side).as_posix(): path
        for path in files_under(side)
        if path.suffix.lower() in suffixes and not any(map(path.is_relative_to, nested))
    }
    return dict(sorted(found.items()))


def list_recordings(side: Path, others: Iterable[Path]) -> Files:
    """Return the audio under a folder, of which there must be some."""
    if files := list_files(side, others):
        return files
    raise EarbenchError(f"{side}: this folder holds no audio files (such as .wav, .flac or .mp3).")


def list_set(side: Path, others: Iterable[Path], warn: Warn, *, recursive: bool) -> Files:
    """Return an unpaired set, by default without any subfolders that lie beside loose files."""
    files = list_recordings(side, others)
    loose = {name: path for name, path in files.items() if "/" not in name}
    if recursive or len(loose) in (0, len(files)):
        return files
    folders = dict.fromkeys(name.partition("/")[0] for name in files if "/" in name)
    warn(f"{side}: the subfolders {some(folders)} are left out. --recursive takes them in.")
    return loose


def pair_files(references: Files, outputs: Files) -> dict[str, str]:
    """Pair names that are the same, or else the same but for the extension, or letter case too."""
    pairs: dict[str, str] = {}
    for key in (str, _stem, lambda name: _stem(name).casefold()):
        taken = set(pairs.values())
        wanted = _grouped((name for name in references if name not in pairs), key)
        offered = _grouped((name for name in outputs if name not in taken), key)
        for shared in sorted(wanted.keys() & offered.keys()):
            if len(wanted[shared]) + len(offered[shared]) > 2:
                rivals = [references[x] for x in wanted[shared]] + [
                    outputs[x] for x in offered[shared]
                ]
                raise EarbenchError(
                    f"It is unclear which of these belong together: {', '.join(map(str, rivals))}. "
                    "Keep one file of each name in a folder, or give both sides the same extension."
                )
            pairs[wanted[shared][0]] = offered[shared][0]
    return dict(sorted(pairs.items()))


def require_pairs(
    references: Files, outputs: Files, sides: tuple[Side, Side], warn: Warn, *, skip: bool
) -> Mapping[str, tuple[Path, Path]]:
    """Return the pairs by the reference's name, and name every file that is in none."""
    reference, output = (side.path for side in sides)
    if not reference.is_dir() and not output.is_dir():
        return {reference.name: (reference, output)}
    pairs = pair_files(references, outputs)
    taken = set(pairs.values())
    lacking = [name for name in references if name not in pairs] if output.is_dir() else []
    extra = [name for name in outputs if name not in taken] if reference.is_dir() else []
    if not pairs:
        raise EarbenchError(
            f"No file under {output} ({some(outputs)}) is named like one under {reference} "
            f"({some(references)}). To compare sets that are not paired, use `earbench timbre`."
        )
    # A subfolder that the other side lacks is no part of the test. A lost file would flatter it.
    lost = [name for name in lacking if (output / name).parent.is_dir()]
    unpaired = f"{output} has no reconstruction of {some(lacking, MOST_NAMED)}."
    surplus = f"{reference} has no reference for {some(extra, MOST_NAMED)}."
    if lost and not skip:
        advice = "Render what is missing, or add --skip-unpaired to score the rest."
        raise EarbenchError(" ".join([unpaired, *([surplus] if extra else []), advice]))
    for names, message in ((lacking, unpaired), (extra, surplus)):
        if names:
            warn(f"{message} Unpaired files are left out.")
    return {name: (references[name], outputs[other]) for name, other in pairs.items()}


def _stem(name: str) -> str:
    return unicodedata.normalize("NFC", str(PurePosixPath(name).with_suffix("")))


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(key(name), []).append(name)
    return groups


def pair_sets(references: Mapping[str, Floats], outputs: Mapping[str, Floats]) -> SetPair:
    """Pair recordings as files are paired. Sets need no pairs, so an unclear name is no error."""
    try:
        partners = pair_files(*({name: Path(name) for name in x} for x in (references, outputs)))
    except EarbenchError:
        partners = {name: name for name in references if name in outputs}
    return SetPair(references, outputs, partners)
