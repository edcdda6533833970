"""This file finds the backend that the options name, and checks that the other options suit it."""

from dataclasses import replace

from kdeclf.densities import registry
from kdeclf.densities.bandwidth import check_choice
from kdeclf.densities.base import Backend
from kdeclf.errors import OptionError
from kdeclf.messages.wording import option
from kdeclf.numerics.scaling import SCALES
from kdeclf.options.fitting import ADAPTING, FitOptions


def backend_for(options: FitOptions) -> Backend | None:
    """Return the named backend with its options set, or None for auto.

    An option that does not suit the backend raises an OptionError, so this is called before any file is read.
    """
    backend = registry.configure(options.backend, options.backend_options())
    if options.scale is not None:
        check_choice("scale", options.scale, SCALES)
    if backend is None:
        if options.scale or options.naive:
            flag = option("naive" if options.naive else "scale")
            fitting = " or ".join(registry.names())
            raise OptionError(
                f"{flag} does not go with auto, which chooses for itself. It fits {option('backend')} {fitting}."
            )
        return None
    if options.encoder is not None:
        raise OptionError(f"{option('encoder')} adds a member to auto, so it does not go with {options.backend}.")
    if options.naive and (backend.wants_metric or (options.backend, options.bandwidth) in ADAPTING):
        raise OptionError(
            f"{option('bandwidth', options.bandwidth)} is joint, so it does not go with {option('naive')}. Use cv."
        )
    return backend


def expand_backends(options: FitOptions) -> list[FitOptions]:
    """Return the fits to cross-validate, each checked by `backend_for`: this one, or one per backend for "all"."""
    fits = _every_backend(options) if options.backend == "all" else [options]
    for fit in fits:
        backend_for(fit)
    return fits


def _every_backend(options: FitOptions) -> list[FitOptions]:
    """Return the options once for each backend, auto first. Only auto takes the encoder, and it takes no scale."""
    auto = replace(options, backend="auto", scale=None, naive=False)
    named = [replace(options, backend=name, encoder=None) for name in registry.names()]
    if options.naive:
        return [auto, *named]
    adapting = [replace(options, backend=name, bandwidth=rule, encoder=None) for name, rule in ADAPTING]
    return [auto, *named, *adapting]
