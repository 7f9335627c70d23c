"""The results as Markdown tables, beside the published figures."""

import pandas as pd
from scipy import stats

from ._experiments import LeukemiaResult
from ._scoring import ABS_DIFFERENCE, ABS_STATISTIC, TABLE_ORDER

PUBLISHED = pd.DataFrame.from_dict(
    {
        "locFDR": [
            "75.8 (0.7)",
            "90.9 (1.5)",
            "64.5 (2.3)",
            "57.9 (1.8)",
            "73.7 (1.1)",
            "75.5 (1.1)",
            "",
            "",
        ],
        "BODP": ["", "", "", "", "76.2 (1.2)", "72.8 (1.2)", "", ""],
        "BDP": [
            "75.8 (0.4)",
            "88.9 (0.4)",
            "82.2 (1.3)",
            "88.5 (1.1)",
            "65.1 (1.0)",
            "63.9 (1.0)",
            "94.6",
            "70.0",
        ],
        "BRD, v": [
            "76.8 (0.4)",
            "93.5 (0.3)",
            "90.3 (0.7)",
            "86.8 (0.8)",
            "79.6 (1.0)",
            "77.6 (1.1)",
            "97.4",
            "75.1",
        ],
        "BRD, rank_mean": [
            "77.0 (0.4)",
            "94.8 (0.2)",
            "94.4 (0.4)",
            "91.8 (0.6)",
            "77.7 (1.0)",
            "78.3 (1.1)",
            "97.5",
            "75.2",
        ],
    },
    orient="index",
    columns=[*"123456", "5 on z", "6 on z"],
).rename(lambda method: f"*published {method}*")
ROW_ORDER = (
    *(ABS_STATISTIC, ABS_DIFFERENCE),
    *("*published locFDR*", "locFDR, lfdr", "locFDR, q"),
    *("*published BODP*", "BODP, r", "BODP, ODP"),
    *("*published BDP*", "BDP"),
    *("*published BRD, v*", "Gibbs, v", "BRD paper, v", "BRD default, v"),
    *("*published BRD, rank_mean*", "Gibbs, rank_mean", "BRD paper, rank_mean", "BRD default, rank_mean"),
    TABLE_ORDER,
)
PUBLISHED_CLUSTERS = {"BRD paper, a = -3": "1.03 (0.017)", "BRD paper, a = 2": "1.2", "BDP": "2.97 (0.07)"}
PUBLISHED_LEUKEMIA = {
    "*published BRD*": ("5", "TCL1A, DNTT, CD24, TOP2B, PSMA6"),
    "*published BDP*": ("", "the same five"),
    "*published locFDR*": ("2,652", "TOP2B, TCL1A, PSMA6, CD24, CD79A"),
}


def format_auc_table(aucs: pd.DataFrame) -> str:
    reproduced = aucs.groupby(["method", "simulation"])["auc"].agg(_format_mean_and_sem).unstack()
    return _format_by_simulation(pd.concat([reproduced, PUBLISHED]))


def format_paired_table(aucs: pd.DataFrame) -> str:
    """The AUC of `TABLE_ORDER` minus that of each other method, by data set, with a paired t-test."""

    def format_difference(difference_values: pd.Series) -> str:
        text = f"{difference_values.mean():+.2f} ({difference_values.sem():.2f})"
        if difference_values.std() < 1e-9:
            return text
        pvalue = stats.ttest_1samp(difference_values, 0).pvalue
        return f"{text}, p < 0.001" if pvalue < 0.001 else f"{text}, p = {pvalue:.2g}"

    wide = aucs.pivot(index=["simulation", "data_set"], columns="method", values="auc")
    differences = wide.rsub(wide.pop(TABLE_ORDER), axis=0).melt(ignore_index=False).dropna()
    return _format_by_simulation(
        differences.groupby(["method", "simulation"])["value"].agg(format_difference).unstack()
    )


def format_null_table(counts: pd.DataFrame) -> str:
    names = counts["method"] + counts["a"].map(lambda a: "" if pd.isna(a) else f", a = {a:.0f}")
    reproduced = counts.groupby(names, sort=False)["n_clusters"].agg(_format_mean_and_sem, digits=2)
    return _format_markdown(
        reproduced.to_frame("reproduced").assign(published=pd.Series(PUBLISHED_CLUSTERS)), "method"
    )


def format_leukemia_table(result: LeukemiaResult) -> str:
    reproduced = {
        name: (f"{fit['selected'].sum():,}", ", ".join(fit.index[:5])) for name, fit in result.fits.items()
    }
    table = pd.DataFrame.from_dict(
        PUBLISHED_LEUKEMIA | reproduced, orient="index", columns=["selected", "top five"]
    )
    return _format_markdown(table, "method")


def format_five_genes_table(result: LeukemiaResult) -> str:
    published = {"TCL1A": 0.011, "DNTT": 0.048, "CD24": 0.06, "TOP2B": 0.107, "PSMA6": 0.19}
    reproduced = {name: 1 - fit["v"] for name, fit in result.fits.items() if "rank_mode" in fit}
    table = pd.DataFrame({"*published*": published, **reproduced}).loc[list(published)]
    return _format_markdown(table.T.map("{:.3f}".format), "1 − v")


def _format_mean_and_sem(values: pd.Series, digits: int = 1) -> str:
    return f"{values.mean():.{digits}f} ({values.sem():.{digits}f})"


def _format_by_simulation(table: pd.DataFrame) -> str:
    return _format_markdown(
        table.loc[[row for row in ROW_ORDER if row in table.index], PUBLISHED.columns], "simulation"
    )


def _format_markdown(table: pd.DataFrame, index_name: str) -> str:
    rows = [[index_name, *table.columns], ["---"] * (table.shape[1] + 1), *table.fillna("").itertuples()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
