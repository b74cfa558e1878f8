"""Why one cohort cannot be analysed, where another may."""

from ..errors import ComiError


class InsufficientDataError(ComiError):
    """The cohort lacks the data. Among all cohorts, it is passed over."""


class UnknownError(InsufficientDataError):
    """The cohort lacks something that the user named. If all cohorts do, that is a mistake."""


class ConfoundedError(InsufficientDataError):
    """In this cohort, a covariate cannot be told from what is tested."""


class UnclearError(InsufficientDataError):
    """In this cohort, a column may be a batch or hold subjects, and only the user can say."""


class NoMatchingSetError(InsufficientDataError):
    """No gene set has a suitable number of this cohort's genes."""
