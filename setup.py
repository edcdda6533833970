"""Builds the compiled kernel where that is possible. All else is in pyproject.toml."""

from setuptools import Extension, setup

NATIVE = "kdeclf/numerics/native/"

setup(
    ext_modules=[
        Extension(
            "kdeclf.numerics._fused",
            [NATIVE + "module.c"],
            depends=[NATIVE + "sums.h", NATIVE + "cells.h"],
            # Python builds with -fwrapv, which keeps the compiler from simplifying the loops' indices.
            extra_compile_args=["-O3", "-fno-wrapv", "-g0"],
            py_limited_api=True,
            optional=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
