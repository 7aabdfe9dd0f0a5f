"""What a file's name says about it: code, weights, or something that a tool writes."""

import os
import re

_SCRIPTS = """
    .py .sh .bash .zsh .ksh .awk .sed .pl .pm .rb .r .jl .m .js .mjs .cjs .ts .lua .tcl .php
    .praat .scd .ny .mk
"""
_COMPILED = ".so .dylib .dll .exe .jar .class .wasm .pyz .pyc .pyd .mex .mexa64"
_WEIGHTS = """
    .bin .onnx .ort .pt .pth .ckpt .safetensors .tflite .pb .h5 .hdf5 .keras .pkl .pickle .joblib
    .npz .npy .rds .rdata .mat .gguf .model .weights .engine .mlmodel
"""
_SETTINGS = ".cfg .conf .ini .toml"
# Beside a program, these may as well be suites or results, so they count only if they are named.
_NAMED_SETTINGS = ".json .yaml .yml"
_CODE_SUFFIXES = frozenset((*_SCRIPTS.split(), *_COMPILED.split()))
_SETTINGS_SUFFIXES = frozenset((*_SETTINGS.split(), *_NAMED_SETTINGS.split()))
_DATA_SUFFIXES = frozenset(_WEIGHTS.split())
_PROGRAM_SUFFIXES = _CODE_SUFFIXES | _DATA_SUFFIXES | frozenset(_SETTINGS.split())
_OUTPUT_WORDS = r"(logs?|logfile|reports?|results?|out|outputs?|err|debug|te?mp)"
_OUTPUT_NAME = re.compile(rf"(^|[._-]){_OUTPUT_WORDS}[\d._-]*(\.\w+)?$", re.IGNORECASE)
_OUTPUT_FOLDER = re.compile(_OUTPUT_WORDS, re.IGNORECASE)


def suffix_of(path: str) -> str:
    """Return a file's suffix in lower case. That of `libx.so.1` is `.so`."""
    name = path[path.rfind("/") + 1 :]
    if ".so." in name:
        return ".so"
    return name[name.rfind(".") :].lower() if "." in name else ""


def is_code(path: str) -> bool:
    """Whether a file is a script, a program or a library."""
    suffix = suffix_of(path)
    if suffix in ("", ".out"):
        return os.access(path, os.X_OK) and os.path.isfile(path)
    return suffix in _CODE_SUFFIXES


def is_weights(path: str) -> bool:
    """Whether a file is named like a model."""
    return suffix_of(path) in _DATA_SUFFIXES


def is_settings(path: str) -> bool:
    """Whether a file is named like a tool's settings, which may name further files."""
    return suffix_of(path) in _SETTINGS_SUFFIXES


def belongs_to_a_program(path: str) -> bool:
    """Whether a file that merely lies beside a program counts as a part of it."""
    suffix = suffix_of(path)
    return is_code(path) if suffix in ("", ".out") else suffix in _PROGRAM_SUFFIXES


def is_output_folder(name: str) -> bool:
    """Whether a folder has a name such as `logs` or `results`."""
    return bool(_OUTPUT_FOLDER.fullmatch(name))


def is_named_like_output(path: str) -> bool:
    """Whether a file is named like a log or a report, or lies in a folder that is."""
    *_, folder, name = f"/{path}".split("/")
    if is_code(path) or is_weights(path):
        return False
    return bool(_OUTPUT_NAME.search(name)) or is_output_folder(folder)
