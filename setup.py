"""Builds the compiled kernel where that is possible. All else is in pyproject.toml."""

import sysconfig

from setuptools import Extension, setup

NATIVE = "kdeclf/numerics/native/"
# Free-threaded Python has no stable ABI.
STABLE = not sysconfig.get_config_var("Py_GIL_DISABLED")

setup(
    ext_modules=[
        Extension(
            "kdeclf.numerics._fused",
            [NATIVE + "module.c"],
            depends=[NATIVE + "sums.h", NATIVE + "boxes.h", NATIVE + "grids.h", NATIVE + "scales.h"],
            # Python builds with -fwrapv, which keeps the compiler from simplifying the loops' indices.
            extra_compile_args=["-O3", "-fno-wrapv", "-g0"],
            define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE else [],
            py_limited_api=STABLE,
            optional=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE else {},
)
