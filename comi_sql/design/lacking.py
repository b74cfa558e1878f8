"""Why one cohort cannot be analysed, where another may."""

from ..errors import ComiError


class LackingError(ComiError):
    """The cohort lacks the data. Among all cohorts, it is passed over."""


class UnknownError(LackingError):
    """The cohort lacks something that the user named. If all cohorts do, that is a mistake."""


class ConfoundedError(LackingError):
    """In this cohort, a covariate cannot be told from what is tested."""


class UnclearError(LackingError):
    """In this cohort, a column may be a batch or hold subjects, and only the user can say."""
