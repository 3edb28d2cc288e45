"""What Kentroid raises and warns about."""


class InputError(ValueError):
    """A mistake in the user's data, files or options. The message names the place and the remedy."""


class FitWarning(UserWarning):
    """The fit gave a usable model, but not quite the one asked for."""
