"""Each step of docs/r.md on airway, from R and in a running Python session."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import anndata as ad

import brd_anndata as brd

R_SCRIPT = """
suppressMessages({library(DESeq2); library(brd)})
dds <- DESeqDataSetFromMatrix(as.matrix(read.csv("counts.csv", row.names = 1)),
                              read.csv("samples.csv", row.names = 1, stringsAsFactors = TRUE), ~ cell + dex)
rowData(dds)$symbol <- read.csv("genes.csv")$symbol
report_time <- function(expression) cat(system.time(expression)[["elapsed"]], "")
report_time(dds <- brd_rank(dds, "dex", reference = "untrt"))
report_time(brd_plot(dds, "volcano", gene_symbols = "symbol", file = "volcano.png"))
report_time(dds <- brd_gene_sets(dds, commandArgs(TRUE), gene_symbols = "symbol"))
report_time(dds <- brd_enrich(dds, commandArgs(TRUE), gene_symbols = "symbol"))
report_time(brd_report(dds, "r_report", gene_symbols = "symbol"))
"""


def time_python_steps(adata: ad.AnnData, gene_sets: Path, directory: Path) -> dict[str, float]:
    steps = {
        "rank": lambda: brd.tl.rank(adata, "dex", reference="untrt", covariates="cell"),
        "volcano": lambda: brd.pl.volcano(adata, gene_symbols="symbol", show=False).figure.savefig(
            directory / "volcano.png", dpi=200, bbox_inches="tight"
        ),
        "gene sets": lambda: brd.tl.gene_sets(adata, gene_sets, gene_symbols="symbol"),
        "enrich": lambda: brd.tl.enrich(adata, gene_sets, gene_symbols="symbol"),
        "report": lambda: brd.io.write_report(adata, directory / "report", gene_symbols="symbol"),
    }
    seconds = {}
    for name, run_step in steps.items():
        start = time.perf_counter()
        run_step()
        seconds[name] = time.perf_counter() - start
    return seconds


def main() -> None:
    import r_bridge

    data_directory = Path(os.environ["BRD_DATA"]).resolve()
    adata = ad.read_h5ad(data_directory / "airway.h5ad")
    adata.var["symbol"] = r_bridge.map_ids(adata.var_names, source="ENSEMBL", target="SYMBOL")
    gene_sets = data_directory / "h.all.v7.4.symbols.gmt"
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        for file_name, table in {"counts": adata.to_df().T, "samples": adata.obs, "genes": adata.var}.items():
            table.to_csv(directory / f"{file_name}.csv")
        (directory / "steps.R").write_text(R_SCRIPT)
        python_seconds = time_python_steps(adata, gene_sets, directory)
        package = Path(r_bridge.__file__).with_name("brd")
        subprocess.run(["R", "CMD", "INSTALL", "-l", name, package], check=True, capture_output=True)
        environment = os.environ | {"R_LIBS": name}
        output = subprocess.check_output(["Rscript", "steps.R", gene_sets], cwd=name, env=environment)
    for (step, seconds), r_seconds in zip(python_seconds.items(), map(float, output.split()), strict=True):
        print(f"{step}: Python {seconds:.1f} s, R {r_seconds:.1f} s ({r_seconds - seconds:+.1f} s)")


if __name__ == "__main__":
    main()
