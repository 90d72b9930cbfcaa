"""The works that a report's methods cite."""

import re
from collections.abc import Iterator

from medgraph.pipeline import Stages
from medgraph.report.document import Block, Bullets, Paragraph, Section
from medgraph.report.methods_text import methods_section

# By the words that cite each, with the year left off.
WORKS = {
    "Bell and McCaffrey": "Bell RM, McCaffrey DF. Bias reduction in standard errors for linear regression with "
    "multi-stage samples. Survey Methodology 2002;28:169-181.",
    "Benjamini and Yekutieli": "Benjamini Y, Yekutieli D. False discovery rate-adjusted multiple confidence intervals "
    "for selected parameters. Journal of the American Statistical Association 2005;100:71-81.",
    "Daniel et al.": "Daniel RM, De Stavola BL, Cousens SN, Vansteelandt S. Causal mediation analysis with multiple "
    "mediators. Biometrics 2015;71:1-14.",
    "Dobra, Buhikire and Voss": "Dobra A, Buhikire K, Voss JG. Identifying mediating variables with graphical models: "
    "an application to the study of causal pathways in people living with HIV. arXiv:1907.04838, 2019.",
    "Hoffman and Gelman": "Hoffman MD, Gelman A. The No-U-Turn sampler: adaptively setting path lengths in Hamiltonian "
    "Monte Carlo. Journal of Machine Learning Research 2014;15:1593-1623.",
    "Imai, Keele and Yamamoto": "Imai K, Keele L, Yamamoto T. Identification, inference and sensitivity analysis for "
    "causal mediation effects. Statistical Science 2010;25:51-71.",
    "Leimer": "Leimer HG. Optimal decomposition by clique separators. Discrete Mathematics 1993;113:99-123.",
    "Lin, Young, Logan and VanderWeele": "Lin SH, Young JG, Logan R, VanderWeele TJ. Mediation analysis for a survival "
    "outcome with time-varying exposures, mediators, and confounders. Statistics in Medicine 2017;36:4153-4166.",
    "Meinshausen and Bühlmann": "Meinshausen N, Bühlmann P. Stability selection. Journal of the Royal Statistical "
    "Society, Series B 2010;72:417-473.",
    "Mundlak": "Mundlak Y. On the pooling of time series and cross section data. Econometrica 1978;46:69-85.",
    "Prentice et al.": "Prentice RL, Kalbfleisch JD, Peterson AV, Flournoy N, Farewell VT, Breslow NE. The analysis of "
    "failure times in the presence of competing risks. Biometrics 1978;34:541-554.",
    "Rao and Scott": "Rao JNK, Scott AJ. On chi-squared tests for multiway contingency tables with cell proportions "
    "estimated from survey data. Annals of Statistics 1984;12:46-60.",
    "Robins": "Robins J. A new approach to causal inference in mortality studies with a sustained exposure period: "
    "application to control of the healthy worker survivor effect. Mathematical Modelling 1986;7:1393-1512.",
    "Rubin": "Rubin DB. The Bayesian bootstrap. Annals of Statistics 1981;9:130-134.",
    "Smith and VanderWeele": "Smith LH, VanderWeele TJ. Mediational E-values: approximate sensitivity analysis for "
    "unmeasured mediator-outcome confounding. Epidemiology 2019;30:835-837.",
    "VanderWeele and Tchetgen Tchetgen": "VanderWeele TJ, Tchetgen Tchetgen EJ. Mediation analysis with time varying "
    "exposures and mediators. Journal of the Royal Statistical Society, Series B 2017;79:917-938.",
    "Vehtari et al.": "Vehtari A, Simpson D, Gelman A, Yao Y, Gabry J. Pareto smoothed importance sampling. Journal of "
    "Machine Learning Research 2024;25(72):1-58.",
    "Wang et al.": "Wang J, Gui L, Su WJ, Sabatti C, Owen AB. Detecting multiple replicating signals using adaptive "
    "filtering procedures. Annals of Statistics 2022;50:1890-1909.",
    "Yimer et al.": "Yimer BB, Lunt M, Beasley M, Macfarlane GJ, McBeth J. BayesGmed: an R-package for Bayesian causal "
    "mediation analysis. PLoS ONE 2023;18:e0287037.",
}


def references(result: Stages) -> list[str]:
    text = " ".join(texts_of(methods_section(result)))
    return [work for authors, work in WORKS.items() if re.search(rf"{re.escape(authors)}(, | \()\d{{4}}", text)]


def texts_of(block: Block) -> Iterator[str]:
    if isinstance(block, Section):
        for inner in block.blocks:
            yield from texts_of(inner)
    elif isinstance(block, Paragraph):
        yield block.text
    elif isinstance(block, Bullets):
        yield from block.items
