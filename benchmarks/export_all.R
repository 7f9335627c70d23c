# Write the ALL data (Chiaretti et al. 2004) as CSV files. Usage: Rscript export_all.R OUTPUT_DIRECTORY
suppressMessages(library(ALL))
data(ALL)
output_directory <- commandArgs(TRUE)[1]
write.csv(Biobase::exprs(ALL), file.path(output_directory, "values.csv"))
write.csv(Biobase::pData(ALL)[c("BT", "mol.biol")], file.path(output_directory, "samples.csv"))
