"""`discover`, and the choice of its method."""

from dataclasses import dataclass, fields
from typing import Any

from medgraph.core.errors import MedgraphError, check_choice, check_seed
from medgraph.core.threads import single_blas_thread
from medgraph.discovery.method import Discovery, Method, graph_variables
from medgraph.loglinear.search.criteria import Criterion, SearchSettings
from medgraph.missing.pooling import Stack
from medgraph.results import listed
from medgraph.study.building import build_study
from medgraph.study.study import Study


@dataclass(frozen=True)
class DiscoveryOptions:
    method: str | None = None
    criterion: str | float | None = None
    direction: str = "both"
    space: str | None = None
    alpha: float = 0.05
    max_order: int | None = None
    required: Any = None
    forbidden: Any = None
    structural_zeros: Any = None

    @classmethod
    def take(cls, arguments: dict[str, Any]) -> "DiscoveryOptions":
        """Remove these options from keyword arguments that hold the roles too."""
        return cls(**{field.name: arguments.pop(field.name) for field in fields(cls) if field.name in arguments})

    def method_for(self, study: Study, seed: int) -> Method:
        check_seed(seed)
        outcome = study.roles.outcome
        method = self.method or ("undirected" if outcome is None else "ordered")
        check_choice("method", method, ("ordered", "undirected"))
        if method == "ordered" and outcome is None:
            raise MedgraphError('The ordered method needs the outcome. Name it, or use method="undirected".')
        if method == "undirected":
            if outcome is not None and study.variables[outcome].type == "survival":
                raise MedgraphError('A survival outcome predicts nothing, so it needs method="ordered".')
            if study.roles.order:
                raise MedgraphError(
                    'order is for method="ordered", which needs an outcome. Name one, or leave order out.'
                )
            if not study.roles.candidates:
                aside = listed(f"{name} {reason}" for name, reason in study.set_aside.items())
                raise MedgraphError(f"No candidate is left to search among{': ' + aside if aside else ''}.")
        is_table = method == "undirected" and all(study.variables[name].levels for name in graph_variables(study))
        criterion = Criterion.of(
            ("aic" if is_table else "bic") if self.criterion is None else self.criterion, self.alpha
        )
        settings = SearchSettings(
            criterion, self.space or "decomposable", self.direction, self.max_order, self.required, self.forbidden
        )
        if is_table:
            from medgraph.discovery.tabular import Tabular

            return Tabular(study, settings, Stack.of(study, seed), self.structural_zeros, seed)
        loglinear_only = [
            name for name in ("space", "required", "forbidden", "structural_zeros") if getattr(self, name)
        ]
        loglinear_only += ['criterion="test"'] * criterion.is_test + ['direction="exhaustive"'] * (
            self.direction == "exhaustive"
        )
        if loglinear_only:
            why = "an outcome is named" if method == "ordered" else "some columns are not categorical"
            raise MedgraphError(
                f"{listed(loglinear_only)} only applies to a loglinear search, but {why}, so regressions are used. "
                'Leave it out, or use method="undirected" on categorical columns.'
            )
        if method == "ordered":
            from medgraph.discovery.ordered import Ordered

            return Ordered(study, settings, seed)
        from medgraph.discovery.undirected import Nodewise

        return Nodewise(study, settings, Stack.of(study, seed))


@single_blas_thread()
def discover(data: object, *, missing: str = "impute", seed: int = 1, **arguments: Any) -> Discovery:
    """Select a graph, and nominate the candidates that carry the treatment's effect.

    Takes the roles, and the options `method`, `criterion`, `direction`, `space`, `alpha`, `max_order`, `required`,
    `forbidden` and `structural_zeros`, all defined in docs/reference.md. `seed` matters only for missing values.

    >>> discover(data, treatment="IC", baseline=["TIME"], count="count").mediators
    ('SSC-W',)
    """
    options = DiscoveryOptions.take(arguments)
    return options.method_for(build_study(data, arguments, missing=missing), seed).discover()
