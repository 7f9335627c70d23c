"""Directories with one file of counts for each sample."""

import gzip

import numpy as np
import pandas as pd
import pytest

from brd_anndata.io import read

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*count unassigned reads")

COUNTS = pd.DataFrame(
    [[100, 0, 7], [2500, 30, 0], [40, 5, 61]], ["S1", "S11", "S21"], ["A", "NA", "007"], float
)


def format_rows(template, counts):
    return "".join(template.format(gene=gene, count=int(count)) + "\n" for gene, count in counts.items())


STAR_HEADER = "N_unmapped\t9\t9\t9\nN_multimapping\t9\t9\t9\nN_noFeature\t9\t90000\t9\nN_ambiguous\t9\t9\t9\n"
# File name, header, row and footer.
LAYOUTS = {
    "HTSeq": ("{}.htseq.txt", "", "{gene}\t{count}", "__no_feature\t9\n__ambiguous\t9\n"),
    "HTSeq with names": ("{}.txt.gz", "", "{gene}\tname\t{count}", "__no_feature\t\t9\n"),
    "CSV": ("{}_counts.csv", "\ufeffgene,reads\r\n", "{gene},{count}\r", ",\r\n"),
    "numeric sample name": ("{}.tsv", "gene_id\t1\n", "{gene}\t{count}", ""),
    "STAR, unstranded": ("{}ReadsPerGene.out.tab", STAR_HEADER, "{gene}\t{count}\t3\t4", ""),
    "STAR, forward": ("{}_ReadsPerGene.out.tab", STAR_HEADER, "{gene}\t1\t{count}\t1", ""),
    "STAR, reverse": ("{}/ReadsPerGene.out.tab", STAR_HEADER, "{gene}\t1\t1\t{count}", ""),
    "salmon": (
        "{}/quant.genes.sf",
        "Name\tLength\tEffectiveLength\tTPM\tNumReads\n",
        "{gene}\t900\t750.5\t1.5\t{count}.000",
        "",
    ),
    "RSEM": (
        "{}.genes.results",
        "gene_id\ttranscript_id(s)\tlength\teffective_length\texpected_count\tTPM\tFPKM\n",
        "{gene}\tt1,t2\t900\t750.5\t{count}.00\t1.5\t2.5",
        "",
    ),
    "featureCounts": (
        "{}.txt",
        "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\tx.bam\n",
        "{gene}\t1\t5\t9\t+\t5\t{count}",
        "",
    ),
    "featureCounts with attributes": (
        "{}.txt",
        "# Program:featureCounts\nGeneid\tChr\tStart\tEnd\tStrand\tLength\tgene_name\ttsl\tx.bam\n",
        "{gene}\t1;1\t5;20\t9;30\t+;+\t16\tname\t2\t{count}",
        "",
    ),
    "featureCounts, two columns": (
        "{}.txt",
        "# Program:featureCounts\nGeneid\tx.bam\n",
        "{gene}\t{count}",
        "",
    ),
    "featureCounts, renamed": ("{}.txt", "Geneid\tLength\tliver\n", "{gene}\t900\t{count}", ""),
    "R's header": ("{}.txt", "name\tliver\n", "{gene}\tname\t{count}", ""),
    "GDC": (
        "{}.rna_seq.augmented_star_gene_counts.tsv",
        "# gene-model: GENCODE v36\ngene_id\tgene_name\tgene_type\tunstranded\tstranded_first\t"
        "stranded_second\ttpm_unstranded\tfpkm_unstranded\tfpkm_uq_unstranded\n"
        "N_unmapped\t\t\t9\t9\t9\t\t\t\nN_noFeature\t\t\t9\t9\t9\n",
        "{gene}\tname of {gene}\tlncRNA\t{count}\t3\t4\t1.5000\t2.5000\t3.5000",
        "",
    ),
}


def write_count_files(directory, layout):
    name, header, row, footer = LAYOUTS[layout]
    paths = [directory / name.format(sample) for sample in COUNTS.index]
    for path, (_, counts) in zip(paths, COUNTS.iterrows(), strict=True):
        content = (header + format_rows(row, counts) + footer).encode()
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return paths


@pytest.mark.parametrize("layout", LAYOUTS)
def test_directory_equals_table(tmp_path, save_file, layout):
    write_count_files(tmp_path, layout)
    adata = read(tmp_path, labels=save_file("sample,age\nS21,3\nS1,1\nS11,2\n", "samples.csv"))
    pd.testing.assert_frame_equal(adata.to_df().loc[COUNTS.index], COUNTS)
    assert list(adata.obs.loc[COUNTS.index, "age"]) == [1, 2, 3]


def test_sheet_matches_part_of_file_name(tmp_path):
    for index, path in enumerate(write_count_files(tmp_path, "HTSeq")):
        path.rename(tmp_path / f"GSM{index}_{path.name}")
    adata = read(tmp_path, labels=pd.DataFrame({"age": [3, 1, 2]}, ["S21", "S1", "S11"]))
    assert adata.obs["age"].to_dict() == {"GSM0_S1": 1, "GSM1_S11": 2, "GSM2_S21": 3}


def test_gdc_download_with_its_sample_sheet(tmp_path):
    rows = []
    for index, path in enumerate(write_count_files(tmp_path, "GDC")):
        (directory := tmp_path / f"0a{index}-4f").mkdir()
        (directory / "annotations.txt").write_text("id\tcount\na\t1\n")
        name = path.rename(directory / path.name).name
        rows.insert(0, {"File ID": directory.name, "File Name": name, "Sample ID": f"TCGA-{index}"})
    adata = read(tmp_path, labels=pd.DataFrame(rows))
    np.testing.assert_array_equal(adata.X, COUNTS)
    assert list(adata.obs["Sample ID"]) == ["TCGA-0", "TCGA-1", "TCGA-2"]
    assert list(adata.var["gene_name"]) == ["name of A", "name of NA", "name of 007"]


@pytest.mark.parametrize("layout", ["salmon", "RSEM"])
def test_effective_lengths_are_gene_offsets(tmp_path, layout):
    path = write_count_files(tmp_path, layout)[1]
    header, *rows = path.read_text().replace("750.5", "6004", 1).replace("750.5", "3002").splitlines(True)
    path.write_text("".join([header, *rows[::-1]]))
    adata = read(tmp_path)
    # S11's lengths are 8, 4 and 4 times the others'. Without reads, the geometric mean replaces a length.
    expected = [[1 / 2, 1, 1], [4, 2, 1], [1 / 2, 1 / 2, 1]]
    np.testing.assert_allclose(adata[COUNTS.index].layers[adata.uns["brd_gene_offsets"]], expected)


def test_zero_effective_lengths_give_positive_offsets(tmp_path):
    for path in write_count_files(tmp_path, "RSEM"):
        path.write_text(path.read_text().replace("750.5", "0.00"))
    np.testing.assert_array_equal(read(tmp_path).layers["gene_offsets"], 1)


@pytest.mark.parametrize("name", ["{}/abundance.tsv", "{}.tsv"])
def test_kallisto_files_list_transcripts(tmp_path, name):
    for path in (tmp_path / name.format(sample) for sample in "ab"):
        path.parent.mkdir(exist_ok=True)
        path.write_text("target_id\tlength\teff_length\test_counts\ttpm\nENST1\t900\t750.5\t7\t1.5\n")
    for source in path, tmp_path:
        with pytest.raises(ValueError, match=r"lists transcripts.*tximport"):
            read(source)


@pytest.mark.parametrize("layout", ["salmon", "RSEM", "GDC"])
def test_renamed_file_of_one_sample_is_no_table(tmp_path, layout):
    with pytest.raises(ValueError, match="Pass the directory"):
        read(write_count_files(tmp_path, layout)[0].rename(tmp_path / "liver.tsv"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A\t1\nB\t2\nTotal\t3\n", "'Total' aggregates"),
        ("TPM\tNumReads\tName\n1.5\t7\tA\n", "fewer than 2 files"),
    ],
)
def test_edited_files_raise(tmp_path, save_file, text, message):
    for name in "a.txt", "b.txt":
        save_file(text, name)
    with pytest.raises(ValueError, match=message):
        read(tmp_path)


def test_sheet_selects_files(tmp_path):
    write_count_files(tmp_path, "salmon")
    with pytest.warns(UserWarning, match="selects 2 of 3 samples.*no row for 'S11'"):
        adata = read(tmp_path, labels=pd.DataFrame({"age": [3, 1]}, ["S21", "S1"]))
    pd.testing.assert_frame_equal(adata.to_df(), COUNTS.drop("S11"))


def test_gene_order_may_differ(tmp_path):
    path = write_count_files(tmp_path, "HTSeq")[1]
    path.write_text("".join(path.read_text().splitlines(keepends=True)[::-1]))
    np.testing.assert_array_equal(read(tmp_path).X, COUNTS)


def test_other_files_are_skipped_with_warning(tmp_path, save_file):
    write_count_files(tmp_path, "HTSeq")
    save_file("Counted in May.\n", "README")
    save_file(b"\x1f\x8b\0\n\xff\n", "S1.bam")
    with pytest.warns(UserWarning, match="skipped 'README', 'S1.bam'"):
        assert read(tmp_path).n_obs == 3


def test_mixed_strandedness_warns(tmp_path):
    path = write_count_files(tmp_path, "STAR, forward")[0]
    path.write_text(STAR_HEADER + format_rows("{gene}\t1\t1\t{count}", COUNTS.iloc[0]))
    with pytest.warns(UserWarning, match="differ in strandedness"):
        assert (read(tmp_path).X == 1).all()


@pytest.mark.parametrize(
    ("layout", "corrupt_text", "message"),
    [
        ("HTSeq", lambda text: text[: text.index("007")], "rows do not match.*'007'"),
        ("HTSeq", lambda text: text.replace("NA", "B"), "only one file has 'B', 'NA'"),
        ("HTSeq", lambda text: text.replace("\t0", "\t"), "for '007', but found ''"),
        ("HTSeq", lambda text: text.replace("2500", "2.500"), r"for 'A', but found '2\.500'"),
        ("salmon", lambda text: "", "is empty"),
        ("salmon", lambda text: text[:-12], "for '007'.*truncated"),
    ],
)
def test_corrupt_file_is_named(tmp_path, layout, corrupt_text, message):
    path = write_count_files(tmp_path, layout)[1]
    path.write_text(corrupt_text(path.read_text()))
    with pytest.raises(ValueError, match=f"(?=.*S11).*{message}"):
        read(tmp_path)


def test_inputs_that_are_not_gene_counts_of_several_samples(tmp_path):
    with pytest.raises(ValueError, match="fewer than 2 files"):
        read(tmp_path)
    paths = write_count_files(tmp_path, "salmon")
    with pytest.raises(ValueError, match="Pass the directory"):
        read(paths[0])
    for path in paths:
        path.rename(path.with_name("quant.sf"))
    with pytest.raises(ValueError, match="lists transcripts"):
        read(tmp_path)
