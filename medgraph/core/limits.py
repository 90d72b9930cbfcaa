"""The stated limits. Input past one is refused before any work starts."""

from medgraph.core.errors import MedgraphError

ROWS = 10_000_000
COLUMNS = 1_000_000
TEXT_COLUMNS = 20_000  # of a CSV or other text file
COLUMNS_IN_USE = 20_000  # apart from the candidates that are pre-screened
WIDE = 5_000  # more numeric columns than this are an array, and as candidates are pre-screened
ARRAY_VALUES = 2_000_000_000  # rows x columns
VALUES = 500_000_000  # rows x columns in use
OBSERVATIONS = 999_999_999  # the sum of a count column
LEVELS = 200  # of one categorical variable
ARMS = 20
LOGLINEAR_VARIABLES = 500
TERMWISE_VARIABLES = 60  # in the hierarchical space
WIDE_LEVELS = 5_000  # of all variables together, in the graphical space
TABLE_CELLS = 4_194_304  # of one margin that a loglinear model needs
MODEL_COEFFICIENTS = 1_000  # of one regression in the g-formula
MEDIATORS = 20
DRAWS = 1_000_000
SUBSAMPLES = 20_000_000  # replicates x fractions


def check(size: float, limit: int, what: str, cure: str) -> None:
    if size > limit:
        raise MedgraphError(f"{size:,.0f} {what} is over medgraph's limit of {limit:,}. {cure}")
